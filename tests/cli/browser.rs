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

impl Browser {
    fn open(project: &Project) -> Self {
        // Chromium reads commands from descriptor 3 and answers on 4. It refuses its sandbox to root.
        let script = r#"[ "$(id -u)" != 0 ] || set -- --no-sandbox
            exec "${CHROMIUM:-chromium}" "$@" --headless --disable-gpu --no-first-run --disable-background-networking \
                --disable-component-update --disable-sync --disable-quic --user-data-dir="$PWD/profile" \
                --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
        let mut process = project
            .program("sh", &["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new() };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session =
            Some(
                browser
                    .call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))
                    ["sessionId"]
                    .take(),
            );
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        write!(self.process.stdin.as_mut().unwrap(), "{request}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(
                bytes.strip_suffix(&[0]).expect("Chromium did not start, or ended"),
            )
            .unwrap();
            if message["id"] == self.calls {
                assert_eq!(message["error"], Value::Null, "{method}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self
            .call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert_eq!(answer["exceptionDetails"], Value::Null);
        answer["result"]["value"].take()
    }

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
    (0..2).for_each(|_| drop(project.run(&[]).exits(0)));
    let mut browser = Browser::open(&project);
    browser.call(
        "Page.navigate",
        json!({ "url": format!("file://{}", project.path("results/spec.html").display()) }),
    );
    let is_loaded = "location.protocol == 'file:' && document.readyState == 'complete'";
    wait_for("the page", || (browser.evaluate(is_loaded) == true).then_some(()));
    assert_eq!(browser.evaluate("document.querySelectorAll('figure svg').length"), 5);

    browser.evaluate(
        "var box = [...document.querySelectorAll('h3')].find(h => h.textContent == 'Batches').nextElementSibling;
         var table = box.nextElementSibling.firstElementChild;
         var heading = title => [...table.tHead.rows[0].cells].find(cell => cell.textContent == title);
         var batches = () => [...table.tBodies[0].rows].filter(row => !row.hidden).map(row => row.cells[heading('Batch').cellIndex].textContent).join(); 0",
    );
    assert_eq!(
        browser.evaluate("box.value = 'f16'; box.dispatchEvent(new Event('input')); batches()"),
        "8,1,100,20,2"
    );
    assert_eq!(browser.evaluate("heading('Peak').firstChild.click(); batches()"), "1,2,8,20,100");
    assert_eq!(browser.evaluate("heading('Peak').firstChild.click(); batches()"), "100,20,8,2,1");

    let mut background = |scheme| {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(background("light"), background("dark"));
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 360, "height": 700, "deviceScaleFactor": 2, "mobile": true }),
    );
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360);

    for trouble in ["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"] {
        assert_eq!(browser.events(trouble), [&Value::Null; 0]);
    }
    let requests: Vec<_> = browser
        .events("Network.requestWillBeSent")
        .iter()
        .filter_map(|event| event["request"]["url"].as_str())
        .collect();
    assert!(matches!(requests[..], [page] if page.ends_with("/spec.html")), "{requests:?}");
}
