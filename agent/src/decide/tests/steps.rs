//! Every step, each with a case that leads to it.

use std::time::Duration;

use sandbar_api::{Disruption, Reason, RebootPolicy, RunningSandboxes, Target};

use super::{Case, NOW, diff, target};
use crate::model::{
    Backup, ChangeEvent, Difference, Drain, Error, Event, LoadedConfig, OsState, Output, PodOutcome, PodView, Release,
    Sandbox, Step,
};

const STAGED: OsState =
    OsState { usable: false, live: false, arranged: true, cost: Disruption::Reboot, busy: None, deployment: None };

fn config() -> Difference {
    Difference::RuntimeConfig("/config".into())
}

fn unstaged() -> Difference {
    Difference::Payload(diff(&target("runsc", "bb"), &[]).payloads().next().unwrap().clone(), "it is missing".into())
}

fn pod(controller: &str) -> PodView {
    PodView {
        name: format!("default/{controller}").as_str().into(),
        controller: Some(controller.into()),
        ..<_>::default()
    }
}

fn edited() -> ChangeEvent {
    ChangeEvent::ConfigEdited(vec![Backup { path: "/config".into(), before: None, after: None }], Some(String::new()))
}

fn evicting() -> Case {
    Case::changing_to(&Target::disabled(), &[config()]).with(|it| {
        it.spec().disruption.running_sandboxes = RunningSandboxes::Evict;
        let sandbox = Sandbox { pod: pod("Job").name, handler: "runsc".into(), ..Sandbox::default() };
        it.observed.runtime.cri.as_mut().unwrap().sandboxes.push(sandbox);
    })
}

fn rebooting(policy: RebootPolicy) -> Case {
    Case::upgrading(&[Difference::Os(STAGED)]).guarded().with(|it| it.spec().disruption.reboot = policy)
}

fn cordoned() -> Case {
    let case = rebooting(RebootPolicy::Automatic).advanced(ChangeEvent::Drain(Drain::Cordoned(NOW)));
    case.with(|it| it.view.node.unschedulable = true)
}

fn failed(case: Case) -> Case {
    case.advanced(ChangeEvent::Failed { step: "Verify", error: Error::new(Reason::ProbeFailed, ""), at: NOW })
}

fn dead() -> Case {
    let case = failed(Case::upgrading(&[]).guarded());
    case.with(|it| it.observed.runtime.cri = Err(Error::new(Reason::RuntimeUnavailable, "")))
}

fn assert_steps(rows: Vec<(Case, &str)>) {
    let (cases, expected): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    assert_eq!(cases.iter().map(|case| case.action().map_or("", |it| it.step.name())).collect::<Vec<_>>(), expected);
}

#[test]
fn a_change_takes_the_first_step_that_the_host_needs() {
    let (new, link) = (target("runsc", "bb"), Difference::Link("/current".into()));
    let inactive = || Case::upgrading(&[Difference::Inactive("/active".into())]);
    let released = ChangeEvent::Released(Release { boot_id: Some("first".into()), deployment: None });
    assert_steps(vec![
        (Case::granted(&new, &[unstaged()]), "Stage"),
        (Case::granted(&new, &[]), "CheckAdmission"),
        (Case::granted(&new, &[]).ended(Ok(Output::Nothing)), "Begin"),
        (evicting(), "BeginEvictions"),
        (evicting().advanced(ChangeEvent::Drain(Drain::Evicting(NOW))), "EvictSandboxes"),
        (Case::upgrading(&[config()]), "ArmGuard"),
        (Case::upgrading(&[Difference::Os(OsState { arranged: false, ..STAGED })]).guarded(), "ChangeOS"),
        (Case::upgrading(&[config()]).guarded().with(|it| it.observed.restart_harms_pods = Ok(true)), "Cordon"),
        (rebooting(RebootPolicy::Automatic), "Cordon"),
        (cordoned().with(|it| it.view.node.unschedulable = false), ""),
        (cordoned(), "Drain"),
        (cordoned().with(|it| it.spec().desired = None), "Uncordon"),
        (cordoned().advanced(ChangeEvent::Drain(Drain::Drained(NOW))), "Reboot"),
        (rebooting(RebootPolicy::Manual), "Release"),
        (rebooting(RebootPolicy::Manual).advanced(released), "RequestReboot"),
        (Case::upgrading(&[Difference::Modules, link.clone()]), "LoadModules"),
        (Case::upgrading(&[Difference::Files("/file".into(), None), link.clone()]), "WriteFiles"),
        (Case::upgrading(&[link.clone(), config()]).guarded(), "Link"),
        (Case::changing_to(&Target::disabled(), &[link, config()]).guarded(), "EditConfig"),
        (Case::upgrading(&[]).guarded().advanced(edited()), "RestartRuntime"),
        (inactive(), "Verify"),
        (inactive().ended(Ok(Output::Pod(PodOutcome::Sandboxed(None), None))), "Switch"),
    ]);
}

#[test]
fn the_config_in_effect_is_checked_once_and_before_the_change() {
    let started = |invocation: &'static str| {
        move |it: &mut Case| {
            let loaded = LoadedConfig { invocation: invocation.into(), digest: String::new() };
            assert!(it.state.apply(Event::ConfigLoaded(loaded.clone())));
            it.observed.loaded_config = Some(loaded);
        }
    };
    let granted = || Case::granted(&target("runsc", "bb"), &[config()]).with(started("1"));
    let refused = || granted().ended(Err(Error::new(Reason::RuntimeConfigUnsafe, "")));
    assert_eq!(refused().plan().status.next.unwrap().reason, Reason::RuntimeConfigUnsafe);
    assert_steps(vec![
        (granted(), "CheckConfig"),
        (refused(), "CheckConfig"),
        (granted().ended(Ok(Output::Nothing)), "CheckAdmission"),
        (granted().ended(Ok(Output::Nothing)).with(started("2")), "CheckConfig"),
    ]);
}

#[test]
fn admission_is_asked_again_only_for_a_late_grant_that_disturbs() {
    let granted_after = |seconds, allows| {
        Case::granted(&target("runsc", "bb"), &[]).with(|it| {
            it.memory.admitted.insert(target("runsc", "bb").config_version, NOW - Duration::from_secs(seconds));
            it.spec().desired.as_mut().unwrap().grant.allows = allows;
            it.memory.follow(it.view.spec().unwrap(), NOW);
        })
    };
    assert_steps(vec![
        (granted_after(5, Disruption::RuntimeRestart), "Begin"),
        (granted_after(600, Disruption::None), "Begin"),
        (granted_after(600, Disruption::RuntimeRestart), "CheckAdmission"),
    ]);
}

#[test]
fn a_rollback_undoes_only_what_was_done() {
    assert_steps(vec![
        (failed(Case::upgrading(&[])), "EndRollback"),
        (failed(Case::upgrading(&[]).guarded().advanced(edited())), "RestoreConfig"),
        (dead(), "RestartRuntime"),
        (dead().ended(Err(Error::new(Reason::RuntimeRestartFailed, ""))), "StripConfig"),
    ]);
}

#[test]
fn an_idle_node_repairs_and_tidies() {
    let thrice = |case| (0..3).fold(case, |it: Case, _| it.after(Event::RepairBegan(NOW)).after(Event::RepairEnded));
    assert_steps(vec![
        (Case::settled(), ""),
        (Case::settled().with(|it| it.observed.guard_present = true), "DisarmGuard"),
        (Case::settled().with(|it| it.observed.garbage.state_file = true), "Tidy"),
        (Case::settled().with(|it| it.observed.unaudited.push("/payload".into())), "Audit"),
        (Case::settled().with(|it| it.spec().retry = Some("1".into())), "Retry"),
        (Case::settled().with(|it| it.observed.facts.kernel = "newer".into()), "Verify"),
        (Case::settled().after(Event::RepairBegan(NOW)), "EndRepair"),
        (Case::settled().with(|it| it.observed.facts.boot_id = "second".into()), "Save"),
        (
            Case::settled().after(Event::FileRemoved).with(|it| it.observed.orphan = Some(target("runsc", "aa"))),
            "Adopt",
        ),
        (Case::drifted(&[Difference::OutdatedLauncher]), "Link"),
        (Case::drifted(&[config()]).with(|it| it.observed.facts.boot_id = "second".into()), "Begin"),
        (Case::drifted(&[config()]), "BeginRepair"),
        (Case::drifted(&[config()]).after(Event::RepairBegan(NOW)), "EditConfig"),
        (Case::drifted(&[config()]).with(|it| it.spec().desired = None), ""),
        (Case::drifted(&[config(), Difference::NotServed("runsc".into())]), ""),
        (thrice(Case::drifted(&[config()])), "Halt"),
    ]);
}

#[test]
fn a_repair_asks_for_its_grant_beside_the_next_version() {
    let case = Case::drifted(&[Difference::NotServed("runsc".into())]);
    let status = case.with(|it| it.observed.next = Some(diff(&target("runsc", "bb"), &[unstaged()]))).plan().status;
    let (repair, next) = (status.repair.unwrap(), status.next.unwrap());
    assert_eq!((repair.disruption, next.reason), (Disruption::RuntimeRestart, Reason::Preparing));
}

#[test]
fn a_drain_leaves_daemons_and_names_bare_pods() {
    let (bare, ending) = (PodView { controller: None, ..pod("bare") }, PodView { terminating: true, ..pod("ending") });
    let pods = vec![pod("DaemonSet"), pod("Node"), pod("Job"), PodView { finished: true, ..pod("done") }, bare, ending];
    let Step::Drain(evictions) = cordoned().with(|it| it.observed.pods = Some(Ok(pods))).action().unwrap().step else {
        unreachable!("a cordoned node drains")
    };
    assert_eq!((evictions.pods, evictions.ending), (vec![pod("Job")], vec![pod("ending").name]));
    assert!(matches!(&evictions.stuck[..], [only] if only.starts_with("default/bare")));
}

#[test]
fn the_stored_fingerprint_keeps_its_words() {
    let mut observed = Case::settled().observed;
    (observed.facts.os_version, observed.facts.kernel) = ("13".into(), "6.12.0".into());
    let cri = observed.runtime.cri.as_mut().unwrap();
    (cri.name, cri.version) = ("containerd".into(), "2.1.4".into());
    assert_eq!(observed.fingerprint().unwrap(), "OS 13, kernel 6.12.0, containerd 2.1.4");
}
