//! A JSON Schema of the spec, for editors. The parser has the last word: it also checks what lies between keys.

use serde_json::{Map, Value, json};

use crate::domain::case::{DeviceKind, Mode, Precision};
use crate::domain::catalog::KindInfo;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::preset;
use crate::domain::threshold::{Level, Quantifier};

fn about(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

fn table(required: &[&str], properties: Value) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// A single value stands for a list of one.
fn one_or_more(item: Value) -> Value {
    json!({ "anyOf": [{ "type": "array", "items": item }, item] })
}

/// Any of the spellings, in any case.
fn pattern<'a>(spellings: impl Iterator<Item = &'a str>) -> String {
    let letter = |c: char| {
        if c.is_alphabetic() { format!("[{c}{}]", c.to_ascii_uppercase()) } else { c.into() }
    };
    let words: Vec<String> = spellings.map(|word| word.chars().map(letter).collect()).collect();
    format!("^({})$", words.join("|"))
}

/// The names for an editor to offer, and whatever else the parser takes.
fn choice<'a>(names: impl Iterator<Item = &'a str>, pattern: String) -> Value {
    json!({ "anyOf": [{ "enum": Vec::from_iter(names) }, { "type": "string", "pattern": pattern }] })
}

fn named<T: Named>() -> Value {
    choice(T::names(), pattern(T::ALL.iter().flat_map(|variant| variant.spellings()).copied()))
}

fn whole(description: &str, minimum: u64) -> Value {
    json!({ "description": description, "type": "integer", "minimum": minimum })
}

fn quantity(description: &str, example: &str) -> Value {
    json!({ "description": description, "type": "string", "pattern": "^\\s*[-+.0-9]", "examples": [example] })
}

fn text(description: &str) -> Value {
    json!({ "description": description, "type": "string" })
}

fn shared(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn selector() -> Value {
    let properties = json!({
        "model": one_or_more(json!({ "type": "string" })),
        "precision": one_or_more(named::<Precision>()),
        "mode": one_or_more(named::<Mode>()),
        "batch_size": one_or_more(json!({ "type": "integer" })),
        "device": one_or_more(named::<DeviceKind>()),
    });
    json!({ "description": "Cases, by these keys and any param. A list gives alternatives.", "type": "object", "properties": properties })
}

fn target() -> Value {
    let presets = choice(
        preset::names(),
        pattern(preset::names()).replace(']', "][ _-]*").replace("0", "0[ _-]*"),
    );
    let properties = json!({
        "gpu": about("A preset, which sets memory and overhead.", presets),
        "memory": quantity("The card's memory.", "4 GiB"),
        "overhead": quantity("What a process holds beside its tensors.", "200 MiB"),
        "safe": quantity("The largest share of the memory that is safe.", "80%"),
        "tight": quantity("The largest share that is tight; above it, critical.", "90%"),
    });
    about("The card that the budgets are about.", table(&[], properties))
}

fn measure() -> Value {
    let properties = json!({
        "warmup": whole("Steps before sampling.", 0),
        "min_samples": whole("Fewer samples than this decide no threshold.", 1),
        "max_samples": whole("Sampling stops here.", 1),
        "target_cv": quantity("Sampling stops once the samples are this steady.", "5%"),
        "max_time": quantity("Warm-up and sampling each stop here.", "5 s"),
        "repeats": whole("Fresh processes per case.", 1),
        "timeout": quantity("A process is killed here.", "5 min"),
        "threads": whole("CPU threads. Without it, all cores.", 1),
        "soak": quantity("Keep stepping this long, to find leaks.", "24 h"),
    });
    about("How long and how often a case is measured.", table(&[], properties))
}

/// The keys that `[defaults]` and a model share.
fn axes() -> Value {
    let range = json!({ "from": whole("The first.", 1), "to": whole("The last at most.", 1), "times": whole("The factor between two.", 2) });
    let search = json!({ "up_to": whole("The largest batch to try.", 1), "where": one_or_more(shared("where")) });
    json!({
        "modes": about("Inference, training or both.", one_or_more(named::<Mode>())),
        "precisions": about("How the weights are stored.", one_or_more(named::<Precision>())),
        "batch_sizes": { "description": "A list, or a range.", "anyOf": [one_or_more(whole("A batch size.", 1)), table(&["to"], range)] },
        "exclude": about("Cases to leave out.", one_or_more(shared("where"))),
        "max_batch": { "description": "Also search for the largest safe batch.", "anyOf": [{ "type": "boolean" }, table(&[], search)] },
        "device": about("Pins the model to one kind of device.", named::<DeviceKind>()),
    })
}

/// As a spec takes a kind's param: TOML has no null, a list may be one value, and a choice ignores case.
fn param(schema: &Value) -> Value {
    let mut own = schema.as_object().cloned().unwrap_or_default();
    own.retain(|key, value| key != "format" && !value.is_null());
    let notes: Map<_, _> =
        ["description", "default"].iter().filter_map(|key| own.remove_entry(*key)).collect();
    let mut schema = match own.get("enum").and_then(Value::as_array) {
        Some(names) => choice(
            names.iter().filter_map(Value::as_str),
            pattern(names.iter().filter_map(Value::as_str)),
        ),
        None if schema["type"] == "array" => one_or_more(own.remove("items").unwrap_or(json!({}))),
        None => own.into(),
    };
    notes.into_iter().for_each(|(key, value)| schema[key] = value);
    schema
}

/// What a model of this kind may have as `params` and `sweep`.
fn of_kind(kind: &KindInfo) -> Value {
    let params = |form: fn(Value) -> Value| {
        let properties: Map<_, _> = kind
            .properties
            .iter()
            .map(|(key, schema)| (key.clone(), form(param(schema))))
            .collect();
        json!({ "type": "object", "properties": properties, "additionalProperties": kind.traits.accepts_any_param })
    };
    let sweep = json!({ "anyOf": [params(one_or_more), { "type": "array", "items": params(|schema| schema) }] });
    let metrics = kind.properties.get("metrics").map_or(json!(false), param);
    json!({
        "if": { "properties": { "kind": { "pattern": pattern([kind.name].into_iter()) } }, "required": ["kind"] },
        "then": { "properties": { "params": params(|schema| schema), "sweep": sweep, "metrics": metrics } },
    })
}

fn model(catalog: &[KindInfo]) -> Value {
    let (mut properties, kinds) = (axes(), || catalog.iter().map(|kind| kind.name));
    properties["name"] = text("Unique in the spec. Without it, the kind.");
    properties["kind"] = about("What the model is.", choice(kinds(), pattern(kinds())));
    properties["params"] = json!({ "description": "The kind's params.", "type": "object" });
    properties["sweep"] =
        json!({ "description": "Params as further axes, or a list of exact combinations." });
    properties["metrics"] =
        json!({ "description": "The metrics that a command or a crate reports itself." });
    properties["measure"] = shared("measure");
    let mut model = table(&["kind"], properties);
    model["allOf"] = catalog.iter().map(of_kind).collect();
    model
}

fn threshold() -> Value {
    let bound =
        |description: &str| json!({ "description": description, "type": ["string", "number"] });
    let properties = json!({
        "name": text("Unique in the spec."),
        "metric": about("A built-in metric, or one that a model declares.", choice(Metric::names(), ".".into())),
        "where": shared("where"),
        "except": about("Cases to leave out.", one_or_more(shared("where"))),
        "versus": shared("where"),
        "min": bound("The least value, in the metric's unit."),
        "max": bound("The greatest value, in the metric's unit."),
        "min_ratio": bound("The least of the case's value over its twin's."),
        "max_ratio": bound("The most of the case's value over its twin's."),
        "min_saving": quantity("The least that the case saves against its twin.", "70%"),
        "max_saving": quantity("The most that the case saves against its twin.", "80%"),
        "level": about("`warn` reports without failing.", named::<Level>()),
        "cases": about("With `any`, one passing case is enough.", named::<Quantifier>()),
    });
    table(&["metric"], properties)
}

pub fn schema(catalog: &[KindInfo]) -> Value {
    let tolerances = json!({ "memory": quantity("For memory and counts.", "1%"), "time": quantity("For timings.", "5%") });
    let properties = json!({
        "name": text("Names the experiment and its database. Without it, the file's stem."),
        "target": target(),
        "measure": shared("measure"),
        "defaults": about("For every model that does not set the key.", table(&[], axes())),
        "model": about("What to measure.", one_or_more(shared("model"))),
        "threshold": about("Claims to judge.", one_or_more(shared("threshold"))),
        "diff": about("Changes up to these are no regression.", table(&[], tolerances)),
        "slurm": about("For --slurm.", table(&[], json!({ "args": one_or_more(text("An argument for sbatch.")) }))),
    });
    let mut schema = table(&["model"], properties);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A runner spec".into();
    schema["definitions"] = json!({ "where": selector(), "measure": measure(), "model": model(catalog), "threshold": threshold() });
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Registry;
    use crate::spec::Spec;

    /// The parser lists a table's keys when it meets one that is like none of them.
    #[test]
    fn every_table_has_exactly_the_keys_that_the_parser_takes() {
        let catalog = Registry::built_in().catalog();
        let schema = schema(&catalog);
        let assert_same = |text: &str, pointer: &str| {
            let hint = Spec::parse(text, "", &catalog, &[]).err().unwrap().hint;
            let mut parsed: Vec<_> =
                hint.strip_prefix("use one of: ").expect(&hint).split(", ").collect();
            parsed.sort_unstable();
            let mut described: Vec<_> = schema.pointer(pointer).expect(pointer)["properties"]
                .as_object()
                .unwrap()
                .keys()
                .collect();
            described.sort_unstable();
            assert_eq!(described, parsed, "{pointer}");
        };
        for (start, pointer) in [
            ("[target]\n", "/properties/target"),
            ("[measure]\n", "/definitions/measure"),
            ("[defaults]\n", "/properties/defaults"),
            ("[diff]\n", "/properties/diff"),
            ("[slurm]\n", "/properties/slurm"),
            ("[[threshold]]\n", "/definitions/threshold"),
            ("", "/definitions/model"),
            ("batch_sizes.", "/definitions/model/properties/batch_sizes/anyOf/1"),
            ("max_batch.", "/definitions/model/properties/max_batch/anyOf/1"),
        ] {
            assert_same(&format!("[[model]]\nkind = 'dqn'\n{start}zzzzzzzzz = 1"), pointer);
        }
        assert_same("zzzzzzzzz = 1", "");
        for (index, kind) in
            catalog.iter().enumerate().filter(|(_, kind)| !kind.traits.accepts_any_param)
        {
            let members = if kind.traits.has_members { "params.members = 'a'" } else { "" };
            let text =
                format!("[[model]]\nkind = '{}'\nparams.zzzzzzzzz = 1\n{members}", kind.name);
            assert_same(&text, &format!("/definitions/model/allOf/{index}/then/properties/params"));
        }
    }
}
