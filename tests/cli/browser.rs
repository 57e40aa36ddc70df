//! The HTML report in a real browser, driven over Chromium's debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
}

/// Chromium reads commands from descriptor 3 and answers on 4. It refuses its sandbox to root.
const START_CHROMIUM: &str = r#"
[ "$(id -u)" != 0 ] || set -- --no-sandbox
exec "${CHROMIUM:-chromium}" "$@" --headless --disable-gpu --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --disable-quic \
    --user-data-dir="$PWD/profile" --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1
"#;

impl Browser {
    fn open(project: &Project) -> Self {
        let mut command = project.program("sh", &["-c", START_CHROMIUM]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new() };

        let tab = browser.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        let mut attached = browser.call("Target.attachToTarget", attach);
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// Calls a method of the DevTools protocol, and keeps the events that precede its result.
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_mut().unwrap(), "{request}\0").unwrap();

        loop {
            let mut message = self.read_message();
            if message["id"] == self.calls {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn read_message(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        let json = bytes.strip_suffix(&[0]).expect("Chromium did not start, or ended");
        serde_json::from_slice(json).unwrap()
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert_eq!(answer["exceptionDetails"], Value::Null);
        answer["result"]["value"].take()
    }

    fn load(&mut self, project: &Project, page: &str) {
        let url = format!("file://{}", project.path(page).display());
        self.call("Page.navigate", json!({ "url": url }));
        let is_loaded = "location.protocol == 'file:' && document.readyState == 'complete'";
        wait_until("the page", || self.evaluate(is_loaded) == true);
    }

    fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let text = if key == "Enter" { "\r" } else { "" };
            for event in ["keyDown", "keyUp"] {
                let params = json!({ "type": event, "key": key, "code": key, "text": text });
                self.call("Input.dispatchKeyEvent", params);
            }
        }
    }

    /// The params of each event of one kind so far.
    fn events(&self, method: &str) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["method"] == method)
            .map(|event| &event["params"])
            .collect()
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_offline_sorts_filters_and_suits_a_phone_and_the_dark() {
    let model = synthetic("m<i>", "spike_bytes = 100000")
        + "precisions = ['f32', 'f16', 'bf16']\nbatch_sizes = [8, 1, 100, 20, 2]";
    let project = Project::new(&format!("[target]\ngpu = 'rtx3050ti'\n{model}"));
    // The second run gives the report a history.
    project.run(&[]).exits(0);
    project.run(&[]).exits(0);

    let mut browser = Browser::open(&project);
    browser.load(&project, "results/spec.html");
    browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");

    assert_eq!(browser.evaluate("document.querySelectorAll('figure svg').length"), 5);
    assert_table_filters_and_sorts(&mut browser);
    assert_ne!(background_color(&mut browser, "light"), background_color(&mut browser, "dark"));
    assert_fits_a_phone(&mut browser);
    assert_has_no_errors_and_no_further_requests(&browser);
}

#[test]
#[ignore = "needs Chromium"]
fn the_flame_graph_zooms_and_the_timeline_is_read_by_keyboard() {
    let project =
        Project::new("[[model]]\nkind = 'transformer'\nmodes = ['training']\nbatch_sizes = [64]");
    project.runner(&["predict", "spec.toml", "--explain"]).exits(0);
    let mut browser = Browser::open(&project);
    browser.load(&project, "results/spec.predicted.html");
    browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");

    let width = "document.activeElement.offsetWidth";
    browser.evaluate("document.querySelector('.flame button').focus()");
    let whole_width = browser.evaluate(width);
    browser.press(&["ArrowDown", "ArrowRight"]);
    let caption = browser.evaluate("document.querySelector('.flame output').textContent");
    assert_has(caption.as_str().unwrap(), "backward pass: ");
    assert_ne!(browser.evaluate(width), whole_width);
    browser.press(&["Enter"]);
    assert_eq!(browser.evaluate(width), whole_width);
    browser.press(&["Escape", "ArrowDown"]);
    assert_ne!(browser.evaluate(width), whole_width);

    browser.press(&["Tab", "Home"]);
    let reading = browser.evaluate("document.querySelector('.timeline output').textContent");
    assert_has(reading.as_str().unwrap(), "MiB in the forward pass");
    assert_fits_a_phone(&mut browser);
    assert_has_no_errors_and_no_further_requests(&browser);
}

/// Defines names for the table of batches. Its last value is one that JSON can hold.
const FIND_TABLE: &str = "
    var box = [...document.querySelectorAll('h3')]
        .find(h => h.textContent == 'Batches').nextElementSibling;
    var table = box.nextElementSibling.firstElementChild;
    var heading = title => [...table.tHead.rows[0].cells].find(cell => cell.textContent == title);
    var batches = () => [...table.tBodies[0].rows]
        .filter(row => !row.hidden)
        .map(row => row.cells[heading('Batch').cellIndex].textContent)
        .join();
    0
";

fn assert_table_filters_and_sorts(browser: &mut Browser) {
    browser.evaluate(FIND_TABLE);
    let filter = "box.value = 'f16'; box.dispatchEvent(new Event('input')); batches()";
    assert_eq!(browser.evaluate(filter), "8,1,100,20,2");
    let sort = "heading('Peak').firstChild.click(); batches()";
    assert_eq!(browser.evaluate(sort), "1,2,8,20,100");
    assert_eq!(browser.evaluate(sort), "100,20,8,2,1");
}

fn background_color(browser: &mut Browser, color_scheme: &str) -> Value {
    let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": color_scheme }] });
    browser.call("Emulation.setEmulatedMedia", media);
    browser.evaluate("getComputedStyle(document.body).backgroundColor")
}

fn assert_fits_a_phone(browser: &mut Browser) {
    let phone = json!({ "width": 360, "height": 700, "deviceScaleFactor": 2, "mobile": true });
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360);
}

fn assert_has_no_errors_and_no_further_requests(browser: &Browser) {
    for method in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"] {
        let events = browser.events(method);
        assert!(events.is_empty(), "{events:?}");
    }
    let requests = browser.events("Network.requestWillBeSent");
    let urls: Vec<&str> =
        requests.iter().filter_map(|event| event["request"]["url"].as_str()).collect();
    assert!(matches!(urls[..], [page] if page.ends_with(".html")), "{urls:?}");
}
