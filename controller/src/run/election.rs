//! Leader election on a Lease.
//!
//! The leader stops writing well before another replica may take over, also when it wakes from a pause. No clock is
//! compared with another machine's: a Lease has expired when it has not changed for its duration.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use sandbar_service::{Health, RequestError, request_within};
use tokio::time::{Instant, sleep, timeout_at};

const LEASE: &str = "sandbar-controller";
const LEASE_SECONDS: u16 = 15;
/// How long after a renewal the leader may send writes. The rest of the Lease is for them to land.
const VALIDITY: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const ASK_EVERY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(5);

/// When the last renewal that succeeded was sent.
pub struct Tenure(Cell<(Instant, SystemTime)>);

impl Tenure {
    /// Both clocks are asked: the monotonic one stands still while a machine is suspended.
    pub fn is_valid(&self) -> bool {
        let (monotonic, wall) = self.0.get();
        monotonic.elapsed().max(wall.elapsed().unwrap_or_default()) < VALIDITY
    }
}

pub struct Election {
    api: Api<Lease>,
    identity: String,
    /// The Lease as last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
}

impl Election {
    pub fn new(client: Client, namespace: &str, identity: String) -> Self {
        Self { api: Api::namespaced(client, namespace), identity, seen: None }
    }

    /// Waits until this replica leads. One that stands by is ready, or no rolling update could replace the leader.
    pub async fn win(&mut self, health: &Health) -> Tenure {
        let mut said = String::new();
        loop {
            let began = (Instant::now(), SystemTime::now());
            let state = match self.acquire().await {
                Ok(None) => {
                    tracing::info!(identity = self.identity, "leading");
                    return Tenure(Cell::new(began));
                }
                Ok(Some(leader)) => {
                    health.set_ready();
                    format!("standing by, while {leader} leads")
                }
                Err(error) if error.is_conflict() => said.clone(),
                Err(error) => {
                    let why = format!("cannot take part in the election on the Lease {LEASE}: {error}");
                    health.set_unready(&why);
                    why
                }
            };
            if state != said {
                tracing::info!("{state}");
                said = state;
            }
            sleep(ASK_EVERY).await;
        }
    }

    /// Renews the Lease, and returns once it is lost.
    pub async fn keep(&mut self, tenure: &Tenure) {
        let cause = loop {
            sleep(RENEW_EVERY).await;
            let began = (Instant::now(), SystemTime::now());
            if !tenure.is_valid() {
                break "it was not renewed in time".to_owned();
            }
            match timeout_at(tenure.0.get().0 + VALIDITY, self.renew()).await {
                Ok(Ok(true)) => tenure.0.set(began),
                Ok(Ok(false)) => break "someone else has changed it".to_owned(),
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Err(_) => break "the API server did not answer in time".to_owned(),
            }
        };
        tracing::warn!(cause, "lost the Lease");
    }

    /// Lets another replica take over at once. Call it only when no write is under way.
    pub async fn resign(&mut self) {
        let resign = async {
            let Some(mut lease) = self.read().await?.filter(|lease| holder(lease) == Some(&self.identity)) else {
                return Ok(());
            };
            lease.spec.get_or_insert_default().holder_identity = None;
            request_within(TIMEOUT, self.api.replace(LEASE, &PostParams::default(), &lease)).await.map(drop)
        };
        if let Err(error) = resign.await {
            tracing::warn!(%error, "cannot give up the Lease, so it will expire");
        }
    }

    /// Returns who leads instead, if anyone.
    async fn acquire(&mut self) -> Result<Option<String>, RequestError> {
        let lease = self.read().await?;
        if let Some((seen, since)) = &self.seen
            && let Some(leader) = holder(seen).filter(|leader| **leader != self.identity)
        {
            // A deleted Lease is waited out too, since its holder may not have noticed yet.
            let seconds = seen.spec.as_ref().and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
            if since.elapsed() < Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS.into())) {
                return Ok(Some(leader.clone()));
            }
        }
        self.claim(lease.unwrap_or_default()).await.map(|()| None)
    }

    /// False if the Lease is no longer ours.
    async fn renew(&mut self) -> Result<bool, RequestError> {
        let Some((lease, _)) = self.seen.clone() else { return Ok(false) };
        match self.claim(lease).await {
            // A renewal whose reply was lost may have been stored.
            Err(error) if error.is_conflict() || error.is_not_found() => match self.read().await? {
                Some(lease) if holder(&lease) == Some(&self.identity) => self.claim(lease).await.map(|()| true),
                _ => Ok(false),
            },
            result => result.map(|()| true),
        }
    }

    async fn read(&mut self) -> Result<Option<Lease>, RequestError> {
        let lease = request_within(TIMEOUT, self.api.get_opt(LEASE)).await?;
        if let Some(lease) = lease.as_ref().filter(|lease| self.seen.as_ref().is_none_or(|(seen, _)| seen != *lease)) {
            self.seen = Some((lease.clone(), Instant::now()));
        }
        Ok(lease)
    }

    async fn claim(&mut self, mut lease: Lease) -> Result<(), RequestError> {
        let (now, is_ours) = (Some(MicroTime(Timestamp::now())), holder(&lease) == Some(&self.identity));
        let old = lease.spec.take().unwrap_or_default();
        lease.metadata.name = Some(LEASE.to_owned());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_SECONDS.into()),
            acquire_time: if is_ours { old.acquire_time.clone() } else { now.clone() },
            renew_time: now,
            lease_transitions: Some(old.lease_transitions.map_or(0, |count| count.saturating_add((!is_ours).into()))),
            ..old
        });
        let parameters = PostParams::default();
        let stored = match lease.metadata.resource_version {
            Some(_) => request_within(TIMEOUT, self.api.replace(LEASE, &parameters, &lease)).await?,
            None => request_within(TIMEOUT, self.api.create(&parameters, &lease)).await?,
        };
        self.seen = Some((stored, Instant::now()));
        Ok(())
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}
