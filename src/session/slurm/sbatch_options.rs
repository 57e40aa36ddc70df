//! Reads what a job asks for from `sbatch`'s arguments and environment, as `sbatch` does.

/// One of `sbatch`'s options that takes a value.
struct SbatchOption {
    name: &'static str,
    /// The shortest abbreviation of the name that `sbatch` can tell from its other options.
    shortest: &'static str,
    letter: Option<char>,
    /// The variables that stand for it where it is not given. The first that is set counts.
    variables: &'static [&'static str],
}

const fn long(
    name: &'static str,
    shortest: &'static str,
    variables: &'static [&'static str],
) -> SbatchOption {
    SbatchOption { name, shortest, letter: None, variables }
}

const CLUSTERS: SbatchOption = SbatchOption {
    letter: Some('M'),
    ..long("clusters", "cluster", &["SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
};

/// Their value is a number of GPUs, as in `2` or `a100:2`.
const GPU_COUNTS: [SbatchOption; 4] = [
    SbatchOption { letter: Some('G'), ..long("gpus", "gpus", &["SBATCH_GPUS"]) },
    long("gpus-per-node", "gpus-per-n", &["SBATCH_GPUS_PER_NODE"]),
    long("gpus-per-socket", "gpus-per-s", &["SBATCH_GPUS_PER_SOCKET"]),
    long("gpus-per-task", "gpus-per-t", &["SBATCH_GPUS_PER_TASK"]),
];

/// Their value lists resources of any kind, as in `nvme:1,gpu:a100:2` or `cpu=4,gres/gpu=1`.
const RESOURCE_LISTS: [SbatchOption; 2] = [
    long("gres", "gres", &["SBATCH_GRES"]),
    long("tres-per-task", "tres-p", &["SBATCH_TRES_PER_TASK"]),
];

/// A whole card, and the two ways to ask for a share of one.
const GPU_RESOURCES: [&str; 3] = ["gpu", "mps", "shard"];

/// The short options that take no value, so that another can follow in the same argument.
const LETTERS_WITHOUT_VALUE: [char; 6] = ['H', 'O', 'Q', 's', 'v', 'W'];

/// What `sbatch` will be given.
pub struct SbatchOptions<'a> {
    arguments: &'a [String],
    variable: fn(&str) -> Option<String>,
}

impl<'a> SbatchOptions<'a> {
    pub fn new(arguments: &'a [String]) -> Self {
        Self { arguments, variable: |name| std::env::var(name).ok() }
    }

    /// The clusters that the job may go to, with commas between them. Absent for the local one.
    pub fn clusters(&self) -> Option<String> {
        self.value(&CLUSTERS).filter(|clusters| !clusters.is_empty())
    }

    pub fn ask_for_a_gpu(&self) -> bool {
        let mut counts = GPU_COUNTS.iter().filter_map(|option| self.value(option));
        let mut lists = RESOURCE_LISTS.iter().filter_map(|option| self.value(option));
        counts.any(|list| list.split(',').any(is_not_zero))
            || lists.any(|list| list.split(',').any(|item| is_a_gpu(item) && is_not_zero(item)))
    }

    /// The last value that the arguments give an option, or else that of its variable.
    fn value(&self, option: &SbatchOption) -> Option<String> {
        for (position, argument) in self.arguments.iter().enumerate().rev() {
            match option.find_in(argument) {
                Some(Value::Attached(value)) => return Some(value.into()),
                Some(Value::NextArgument) => return self.arguments.get(position + 1).cloned(),
                None => {}
            }
        }
        option.variables.iter().find_map(|name| (self.variable)(name))
    }
}

/// Where an option's value is.
enum Value<'a> {
    Attached(&'a str),
    NextArgument,
}

impl SbatchOption {
    /// Absent unless the argument is this option.
    fn find_in<'a>(&self, argument: &'a str) -> Option<Value<'a>> {
        if let Some(long_option) = argument.strip_prefix("--") {
            let (name, value) = match long_option.split_once('=') {
                Some((name, value)) => (name, Value::Attached(value)),
                None => (long_option, Value::NextArgument),
            };
            let is_this_option = self.name.starts_with(name) && name.starts_with(self.shortest);
            return is_this_option.then_some(value);
        }
        let letters = argument.strip_prefix('-')?.trim_start_matches(LETTERS_WITHOUT_VALUE);
        match letters.strip_prefix(self.letter?)? {
            "" => Some(Value::NextArgument),
            value => Some(Value::Attached(value)),
        }
    }
}

fn is_a_gpu(resource: &str) -> bool {
    let mut words = resource.trim().split(['/', ':', '=']).skip_while(|&word| word == "gres");
    words.next().is_some_and(|name| GPU_RESOURCES.contains(&name))
}

/// A request that ends without a count is for one.
fn is_not_zero(request: &str) -> bool {
    let last_word = request.rsplit([':', '=']).next().unwrap_or_default().trim();
    !last_word.is_empty() && last_word.parse() != Ok(0u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(arguments: &str) -> Vec<String> {
        arguments.split_whitespace().map(String::from).collect()
    }

    fn asks_for_a_gpu(arguments: &str) -> bool {
        SbatchOptions { arguments: &split(arguments), variable: |_| None }.ask_for_a_gpu()
    }

    #[test]
    fn every_way_to_ask_for_a_gpu_is_understood() {
        for arguments in [
            "--gres=gpu",
            "--gres gpu:1",
            "--gres=nvme:1,gpu:a100:2",
            "--gres=gres:gpu:1",
            "--gres=shard:1",
            "--tres-per-task=gres/gpu:1",
            "--tres-per-task cpu=4,gres/gpu:a100=1",
            "-G1",
            "-G 1",
            "-HG1",
            "--gpus=a100:1",
            "--gpus-per-node 2",
            "--gpus-per-t=1",
        ] {
            assert!(asks_for_a_gpu(arguments), "{arguments}");
        }
    }

    #[test]
    fn the_word_gpu_alone_asks_for_none() {
        for arguments in [
            "--partition=cpu,gpu",
            "--exclude=gpu01,gpu02",
            "--comment gpu:1",
            "-CGPU",
            "--gres=gpumem:1",
            "--gres=gpu:0",
            "--gres=gpu:1 --gres=none",
            "--gres-flags=enforce-binding",
            "--gpus=0",
            "--gpus-per-node=a100:0",
            "--tres-per-task=cpu=4",
        ] {
            assert!(!asks_for_a_gpu(arguments), "{arguments}");
        }
    }

    #[test]
    fn a_variable_counts_unless_an_argument_replaces_it() {
        let variable = |name: &str| match name {
            "SBATCH_GRES" => Some("gpu:1".to_owned()),
            "SLURM_CLUSTERS" => Some("east".to_owned()),
            _ => None,
        };
        let inherited = SbatchOptions { arguments: &[], variable };
        assert!(inherited.ask_for_a_gpu());
        assert_eq!(inherited.clusters().as_deref(), Some("east"));

        let arguments = split("--gres=none -M west,north --cluster-constraint=fast");
        let replaced = SbatchOptions { arguments: &arguments, variable };
        assert!(!replaced.ask_for_a_gpu());
        assert_eq!(replaced.clusters().as_deref(), Some("west,north"));
    }
}
