//! A headless browser, driven over WebDriver. It looks up no name, so it reaches loopback alone.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Http, Mesh, PATIENCE, Process, wait_for};

pub const LAPTOP: [u32; 2] = [1440, 900];
pub const PHONE: [u32; 2] = [390, 844];
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const ARROW_LEFT: &str = "\u{e012}";
pub const ARROW_RIGHT: &str = "\u{e014}";
pub const END: &str = "\u{e010}";
/// Chromium reaches loopback by this name too, and treats it as it does another machine.
pub const OTHER_NAME: &str = "quadmesh.test";

pub struct Browser {
    address: SocketAddr,
    driver: Http,
    session: String,
    _process: Process,
    _scratch: TempDir,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Chromium,
    /// It has none of the methods that say that they are Chromium's.
    Firefox,
}

fn chromium_wishes() -> Value {
    let names = format!("MAP {OTHER_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    let arguments = [
        "--headless=new",
        // Containers run as root, with no GPU and little shared memory.
        "--no-sandbox",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        // Over a pipe, the browser ends when its driver does.
        "--remote-debugging-pipe",
        "--hide-scrollbars",
        "--no-proxy-server",
        &format!("--host-resolver-rules={names}"),
    ];
    json!({
        "goog:chromeOptions": { "args": arguments },
        "goog:loggingPrefs": { "browser": "SEVERE" },
    })
}

fn firefox_wishes() -> Value {
    let preferences = json!({ "network.dns.disabled": true, "network.proxy.type": 0 });
    json!({ "moz:firefoxOptions": { "args": ["-headless"], "prefs": preferences } })
}

impl Browser {
    pub fn open(url: &str) -> Self {
        Self::open_in(Engine::Chromium, url)
    }

    pub fn open_in(engine: Engine, url: &str) -> Self {
        let (address, scratch) = (Mesh::free_address(), TempDir::new().unwrap());
        let (program, wishes) = match engine {
            Engine::Chromium => ("chromedriver", chromium_wishes()),
            Engine::Firefox => ("geckodriver", firefox_wishes()),
        };
        let mut command = Command::new(program);
        command.arg(format!("--port={}", address.port()));
        if engine == Engine::Firefox {
            command.arg(format!("--websocket-port={}", Mesh::free_address().port()));
        }
        let process = Process::spawn(command.env("TMPDIR", scratch.path()));
        let driver = Http::new(address);
        wait_for(program, || driver.try_get("/status").is_ok());
        let wishes = json!({ "capabilities": { "alwaysMatch": wishes } });
        let started = driver.post("/session", &wishes).json();
        let browser = Self {
            address,
            session: started["value"]["sessionId"].as_str().unwrap().to_owned(),
            driver,
            _process: process,
            _scratch: scratch,
        };
        let patience = PATIENCE.as_millis() as u64;
        browser.call("timeouts", json!({ "script": patience }));
        if engine == Engine::Chromium {
            browser.resize(LAPTOP);
        }
        browser.visit(url);
        browser
    }

    /// Runs `meanwhile` with a new tab in front of the present one.
    pub fn in_another_tab(&self, meanwhile: impl FnOnce()) {
        let path = format!("/session/{}/window", self.session);
        let own = self.driver.get(&path).json()["value"].take();
        let other = self.call("window/new", json!({ "type": "tab" }));
        self.call("window", json!({ "handle": other["handle"] }));
        meanwhile();
        self.call("window", json!({ "handle": own }));
    }

    /// Performs WebDriver's actions of one input source. What they press stays down.
    pub fn act(&self, source: Value) {
        self.call("actions", json!({ "actions": [source] }));
    }

    pub fn visit(&self, url: &str) {
        self.call("url", json!({ "url": url }));
    }

    pub fn reload(&self) {
        self.call("refresh", json!({}));
    }

    /// An open `alert` makes any call fail.
    #[track_caller]
    fn call(&self, command: &str, body: Value) -> Value {
        let path = format!("/session/{}/{command}", self.session);
        self.driver.post(&path, &body).json()["value"].take()
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call(
            "goog/cdp/execute",
            json!({ "cmd": command, "params": parameters }),
        )
    }

    /// Chromium's: a phone's screen, which is touched.
    pub fn become_a_phone(&self) {
        let [width, height] = PHONE;
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 2, "mobile": true });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        self.devtools(
            "Emulation.setTouchEmulationEnabled",
            json!({ "enabled": true }),
        );
    }

    /// Chromium's.
    pub fn resize(&self, [width, height]: [u32; 2]) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// The value of a JavaScript expression, after any promise has settled.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.call("execute/sync", json!({ "script": script, "args": [] }))
    }

    /// What a user sees in the first match, or nothing.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let shown = "(found => found?.checkVisibility() ? found.innerText : '')";
        let text = self.evaluate(&format!("{shown}(document.querySelector({selector:?}))"));
        text.as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_for_text(&self, selector: &str, text: &str) {
        let description = format!("{text:?} in {selector}");
        wait_for(&description, || self.text(selector).contains(text));
    }

    #[track_caller]
    fn on_element(&self, selector: &str, command: &str, body: Value) {
        let found = self.call(
            "element",
            json!({ "using": "css selector", "value": selector }),
        );
        let id = found.as_object().unwrap().values().next().unwrap();
        self.call(&format!("element/{}/{command}", id.as_str().unwrap()), body);
    }

    /// Clicks the middle of an element with the mouse.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.on_element(selector, "click", json!({}));
    }

    /// Gives an element the focus, and types.
    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.on_element(selector, "value", json!({ "text": keys }));
    }

    /// Types in place of what an input holds.
    #[track_caller]
    pub fn fill(&self, selector: &str, keys: &str) {
        self.on_element(selector, "clear", json!({}));
        self.press(selector, keys);
    }

    /// Chromium's: uncaught exceptions, and whatever the page's security policy stopped.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.call("se/log", json!({ "type": "browser" }));
        let entries = log.as_array().unwrap().iter();
        entries
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }

    /// Chromium's: saves the whole page under `target/tmp`, for a person to look at.
    pub fn screenshot(&self, name: &str) {
        let shot = self.devtools(
            "Page.captureScreenshot",
            json!({ "captureBeyondViewport": true }),
        );
        let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png"));
        std::fs::write(path, png.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    /// Waits for the browser to end, or it would write to its folder after that is removed.
    fn drop(&mut self) {
        let settings = ureq::Agent::config_builder()
            .proxy(None)
            .timeout_global(Some(PATIENCE));
        let session = format!("http://{}/session/{}", self.address, self.session);
        let _ = settings.build().new_agent().delete(session).call();
    }
}
