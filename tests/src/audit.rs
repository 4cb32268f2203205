//! Who asked the API server for what, from its audit log.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use crate::{Cluster, Object, Value};

pub const AGENT_USER: &str = "system:serviceaccount:sandbar-system:sandbar-agent";
pub const CONTROLLER_USER: &str = "system:serviceaccount:sandbar-system:sandbar-controller";

/// A place in the audit log. The default is its beginning.
#[derive(Clone, Copy, Debug, Default)]
pub struct AuditMark(u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub user: String,
    /// The node that the user's token is bound to, or empty.
    pub node: String,
    pub verb: String,
    /// Such as `nodes` or `sandboxnodes/status`.
    pub resource: String,
    pub name: String,
    pub code: u64,
}

impl Cluster {
    pub fn audit_mark(&self) -> AuditMark {
        AuditMark(self.audit_log().metadata().expect("an audit log").len())
    }

    /// Writes, refused ones too. With `LAB_AUDIT=all`, reads as well.
    pub fn requests_since(&self, mark: AuditMark) -> Vec<Request> {
        let mut log = BufReader::new(self.audit_log());
        log.seek(SeekFrom::Start(mark.0)).expect("an audit log");
        // A line at either end may be cut in two.
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(&line.ok()?).ok());
        // A watch is logged at its start and again at its end.
        events
            .filter(|event| event["verb"] != "watch" || event["stage"] == "ResponseStarted")
            .map(|event| parse(&event))
            .collect()
    }

    /// One user's writes, but for leader election's: that renews its Lease for ever.
    pub fn writes_since(&self, mark: AuditMark, user: &str) -> Vec<Request> {
        let mut requests = self.requests_since(mark);
        requests.retain(|request| {
            request.user == user && request.resource != "leases" && !["get", "list", "watch"].contains(&&*request.verb)
        });
        requests
    }

    fn audit_log(&self) -> File {
        File::open(self.directory().join("audit.jsonl")).expect("an audit log")
    }
}

fn parse(event: &Value) -> Request {
    let resource = [event.text("/objectRef/resource"), event.text("/objectRef/subresource")].join("/");
    Request {
        user: event.text("/user/username").to_owned(),
        node: event.text("/user/extra/authentication.kubernetes.io~1node-name/0").to_owned(),
        verb: event.text("/verb").to_owned(),
        resource: resource.trim_end_matches('/').to_owned(),
        name: event.text("/objectRef/name").to_owned(),
        code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
    }
}
