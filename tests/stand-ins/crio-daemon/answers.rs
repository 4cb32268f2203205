//! Where CRI-O's answers differ from containerd's. The numbers are those of the CRI's fields.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, process};

use prost::encoding::{self, DecodeContext, WireType};
use serde_json::json;
use tonic::Status;

use crate::config::{Config, Handler};
use crate::grpc::{Answer, Client};
use crate::{ENGINE_SOCKET, log};

/// A file for each sandbox that has a shim and has not been stopped.
pub const RUNNING: &str = "/run/crio/running";
const SERVICE: &str = "/runtime.v1.RuntimeService/";
const SANDBOX_READY: u64 = 0;
const CONTAINER_RUNNING: u64 = 1;

pub struct Crio {
    engine: Client,
    config: Config,
    /// What `Status` lists. A reload changes this, and not what pods can use.
    listed: Mutex<Vec<String>>,
    /// Sandboxes whose shims were killed with the last CRI-O, and their containers. This one does not notice.
    lost: BTreeSet<String>,
}

impl Crio {
    pub async fn restore(config: &Config) -> anyhow::Result<Self> {
        let engine = Client::connect(ENGINE_SOCKET).await?;
        let ask = async |method| engine.call(&format!("{SERVICE}{method}"), &[]).await;
        let (sandboxes, containers) = (ask("ListPodSandbox").await?, ask("ListContainers").await?);
        // A state of 0, which is ready, is left out.
        let dead = fields(&sandboxes, 1).into_iter().filter(|it| !fields(it, 3).is_empty()).map(|it| text(it, 1));
        let mut lost: BTreeSet<_> = dead.filter(|id| Path::new(RUNNING).join(id).exists()).collect();
        for container in fields(&containers, 1) {
            lost.extend(lost.contains(&text(container, 2)).then(|| text(container, 1)));
        }
        Ok(Self { engine, config: config.clone(), listed: Mutex::new(config.handlers.keys().cloned().collect()), lost })
    }

    pub fn reload(&self) {
        match Config::read().and_then(Config::validated) {
            Ok(new) => *self.listed.lock().unwrap_or_else(PoisonError::into_inner) = new.handlers.into_keys().collect(),
            Err(error) => log("error", &format!("Unable to reload configuration: {error}")),
        }
    }

    pub async fn answer(self: Arc<Self>, path: String, request: Vec<u8>) -> Answer {
        if !path.starts_with("/runtime.v1.") {
            return Err(Status::unimplemented(format!("unknown service of {path}")));
        }
        let (method, id) = (path.trim_start_matches(SERVICE), text(&request, 1));
        if matches!(method, "StopPodSandbox" | "RemovePodSandbox") {
            self.check_can_end(&id).await?;
        }
        let answer = self.engine.call(&path, &request).await?;
        let each = |change: &dyn Fn(&[u8]) -> Vec<u8>| fields(&answer, 1).into_iter().flat_map(change).collect();
        Ok(match method {
            "Version" => [answer, field(2, "cri-o"), field(3, "1.37.0")].concat(),
            "Status" => {
                let listed = self.listed.lock().unwrap_or_else(PoisonError::into_inner);
                let handlers = listed.iter().map(String::as_str).chain([""]).map(|name| field(3, field(1, name)));
                [each(&|status| field(1, status)), handlers.flatten().collect()].concat()
            }
            "ListPodSandbox" => each(&|it| field(1, [self.unless_lost(it, 3, SANDBOX_READY), field(7, "")].concat())),
            "ListContainers" => each(&|it| field(1, self.unless_lost(it, 6, CONTAINER_RUNNING))),
            "ContainerStatus" => each(&|it| field(1, self.unless_lost(it, 3, CONTAINER_RUNNING))),
            "PodSandboxStatus" => each(&|it| {
                let status = field(1, [self.unless_lost(it, 3, SANDBOX_READY), field(9, "")].concat());
                let info = json!({"runtimeSpec": {"annotations": {"io.kubernetes.cri-o.RuntimeHandler": text(it, 9)}}});
                let info = field(2, [field(1, "info"), field(2, info.to_string())].concat());
                if fields(&request, 2).is_empty() { status } else { [status, info].concat() }
            }),
            "RunPodSandbox" if self.config.handlers.get(&text(&request, 2)).is_some_and(Handler::is_vm) => {
                // CRI-O takes no events from shims, and gVisor's complains of each.
                log("error", "post event: failed to publish event: exit status 1");
                fs::write(Path::new(RUNNING).join(text(&answer, 1)), "")?;
                answer
            }
            "StopPodSandbox" => {
                let _ = fs::remove_file(Path::new(RUNNING).join(id));
                answer
            }
            _ => answer,
        })
    }

    async fn check_can_end(&self, id: &str) -> Result<(), Status> {
        let status = self.engine.call(&format!("{SERVICE}PodSandboxStatus"), &field(1, id)).await.unwrap_or_default();
        let handler = fields(&status, 1).first().map(|status| text(status, 9)).unwrap_or_default();
        if !handler.is_empty() && !self.config.handlers.contains_key(&handler) {
            let message = format!("failed to find runtime handler {handler} from runtime list");
            log("error", &message);
            return Err(Status::unknown(message));
        }
        if self.lost.contains(id) {
            eprintln!("panic: runtime error: invalid memory address or nil pointer dereference");
            process::exit(2);
        }
        Ok(())
    }

    /// The last value of a field wins, so one is set by appending it.
    fn unless_lost(&self, item: &[u8], state_field: u32, alive: u64) -> Vec<u8> {
        let mut item = item.to_vec();
        if self.lost.contains(&text(&item, 1)) {
            encoding::uint64::encode(state_field, &alive, &mut item);
        }
        item
    }
}

fn field(number: u32, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::bytes::encode(number, &content.as_ref().to_vec(), &mut bytes);
    bytes
}

/// Each value of a field, without its key and length.
fn fields(mut message: &[u8], number: u32) -> Vec<&[u8]> {
    let mut values = Vec::new();
    while let Ok((found, kind)) = encoding::decode_key(&mut message) {
        let mut value = message;
        let _ = encoding::skip_field(kind, found, &mut message, DecodeContext::default());
        if kind == WireType::LengthDelimited {
            let _ = encoding::decode_varint(&mut value);
        }
        values.extend((found == number).then(|| &value[..value.len() - message.len()]));
    }
    values
}

fn text(message: &[u8], number: u32) -> String {
    String::from_utf8_lossy(fields(message, number).last().unwrap_or(&&[][..])).into_owned()
}
