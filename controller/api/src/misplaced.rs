//! Settings in a handler's `config` that its shim would pass over in silence.
//!
//! A key that resembles nothing known is let through, since it may be a newer shim's. Messages quote no value.

use toml_edit::{DocumentMut, Item};

use crate::Runtime;
use crate::text::printable;

const FLAGS_TABLE: &str = "runsc_config";
const SHIM_SETTINGS: &str = "binary_name enable_hibernate_server grouping io_gid io_uid log_level log_path \
    restore_background root shim_cgroup";
/// Any other is known by its dash, unless that is misspelt too.
const RUNSC_FLAGS: &str = "allow-flag-override alsologtostderr app-huge-pages buffer-pooling cgroupfs \
    cpu-num-from-quota dcache debug debug-command debug-log debug-log-format debug-to-user-log directfs \
    enable-core-tags fdlimit file-access file-access-mounts fsgofer-host-uds fuse gso gvisor-gro host-fifo host-uds \
    ignore-cgroups iouring log log-format log-packets metric-server net-disconnect-ok net-raw network \
    num-network-channels nvproxy nvproxy-docker nvproxy-driver-version oci-seccomp overlay overlay2 panic-log \
    panic-signal pcap-log platform platform_device_path pod-init-config profile qdisc ref-leak-mode rootless \
    software-gso strace strace-log-size strace-syscalls systemd-cgroup tpuproxy trace traceback watchdog-action";
/// The last four are gone from current releases, which still accept them.
const KATA_TABLES: [&str; 8] = ["hypervisor", "agent", "runtime", "factory", "image", "netmon", "proxy", "shim"];

/// The first one, with its right place.
pub fn find(runtime: Runtime, config: &DocumentMut) -> Option<String> {
    let judge = match runtime {
        Runtime::GVisor => in_gvisor,
        Runtime::Kata => in_kata,
        Runtime::Custom => return None,
    };
    config.iter().find_map(|(key, item)| judge(key, item)).map(|problem| printable(&format!("in `config`, {problem}")))
}

fn in_gvisor(key: &str, item: &Item) -> Option<String> {
    if key == FLAGS_TABLE {
        return item.as_table_like()?.iter().find_map(|(flag, _)| among_flags(flag));
    } else if item.is_table_like() || item.is_array_of_tables() || resembled(key, FLAGS_TABLE).is_some() {
        return Some(format!("gVisor's shim ignores [{key:.64}]; write runsc's flags under [{FLAGS_TABLE}]"));
    } else if SHIM_SETTINGS.split_whitespace().any(|setting| setting.eq_ignore_ascii_case(key)) {
        return None;
    }
    let spelt_as = |names: &'static str| names.split_whitespace().find(|name| letters(name) == letters(key));
    let flag = spelt_as(RUNSC_FLAGS);
    if let Some(setting) = spelt_as(SHIM_SETTINGS).or(resembled(key, SHIM_SETTINGS).filter(|_| flag.is_none())) {
        return Some(format!("gVisor's shim ignores {key:.64}; write {setting}"));
    }
    let flag = flag.or(resembled(key, RUNSC_FLAGS)).or(key.contains('-').then(|| key.trim_start_matches('-')))?;
    Some(format!("{key:.64} has no effect at the top; write {flag:.64} under [{FLAGS_TABLE}]"))
}

/// runsc refuses these, but only when the probe runs, after a restart.
fn among_flags(key: &str) -> Option<String> {
    if key != "root" && SHIM_SETTINGS.split_whitespace().any(|setting| setting == key) {
        return Some(format!("{key} is a setting of the shim and no flag of runsc; move it above [{FLAGS_TABLE}]"));
    }
    let flag = RUNSC_FLAGS.split_whitespace().find(|flag| *flag != key && letters(flag) == letters(key))?;
    Some(format!("runsc has no flag {key:.64}; write {flag}"))
}

fn in_kata(key: &str, item: &Item) -> Option<String> {
    let Some(table) = item.as_table_like() else {
        return Some(format!(
            "{key:.64} has no effect at the top; write it under its table, such as [hypervisor.qemu] or [runtime]"
        ));
    };
    if !KATA_TABLES.contains(&key) {
        let right = match resembled(key, "hypervisor agent runtime factory") {
            Some(name @ ("hypervisor" | "agent")) => format!("[{name}.NAME]"),
            Some(name) => format!("[{name}]"),
            None if ["qemu", "clh", "firecracker", "dragonball"].contains(&key) => format!("[hypervisor.{key}]"),
            None => return None,
        };
        return Some(format!("Kata ignores [{key:.64}]; write {right}"));
    }
    let (_, usual) = [("hypervisor", "qemu"), ("agent", "kata")].into_iter().find(|(parent, _)| *parent == key)?;
    let (loose, _) = table.iter().find(|(_, item)| !item.is_table_like())?;
    Some(format!("{loose:.64} cannot stand under [{key}] itself; write it under a table such as [{key}.{usual}]"))
}

/// The name among `names` that `key` is a slip of.
fn resembled<'a>(key: &str, names: &'a str) -> Option<&'a str> {
    let key = letters(key);
    let is_near = |name: &String| name.len() > 4 && strsim::osa_distance(name, &key) <= 1 + name.len() / 10;
    names.split_whitespace().find(|name| key.len() <= 64 && is_near(&letters(name)))
}

fn letters(key: &str) -> String {
    key.replace(['-', '_', '.', ' '], "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(runtime: Runtime, config: &str) -> String {
        find(runtime, &config.parse().unwrap()).unwrap_or_default()
    }

    #[test]
    fn a_setting_that_would_be_ignored_is_given_its_place() {
        for (runtime, config, place) in [
            (Runtime::GVisor, "oci-seccomp = 'hunter2'\n[runsc_config]", "write oci-seccomp under [runsc_config]"),
            (Runtime::GVisor, "oci_seccomp = true", "write oci-seccomp under [runsc_config]"),
            (Runtime::GVisor, "platfrom = 'kvm'", "write platform under [runsc_config]"),
            (Runtime::GVisor, "network = 'none'", "write network under [runsc_config]"),
            (Runtime::GVisor, "log_format = 'json'", "write log-format under [runsc_config]"),
            (Runtime::GVisor, "--a-newer-flag = 1", "write a-newer-flag under [runsc_config]"),
            (Runtime::GVisor, "[runsc-config]\ndebug = 'hunter2'", "ignores [runsc-config]; write runsc's flags under"),
            (Runtime::GVisor, "runscConfig.debug = true", "ignores [runscConfig]"),
            (Runtime::GVisor, "[[runsc]]", "ignores [runsc]"),
            (Runtime::GVisor, "[plugins.cri.runsc_config]", "ignores [plugins]"),
            (Runtime::GVisor, "log-level = 'debug'", "write log_level"),
            (Runtime::GVisor, "BinaryName = '/a'", "write binary_name"),
            (Runtime::GVisor, "[runsc_config]\nlog_path = '/a'", "move it above [runsc_config]"),
            (Runtime::GVisor, "[runsc_config]\noci_seccomp = true", "write oci-seccomp"),
            (Runtime::GVisor, "[runsc_config]\n--debug = true", "write debug"),
            (Runtime::Kata, "default_vcpus = 2\n[hypervisor.qemu]", "such as [hypervisor.qemu]"),
            (Runtime::Kata, "[hypervisor]\nkernel = 'hunter2'", "such as [hypervisor.qemu]"),
            (Runtime::Kata, "agent.enable_debug = true", "such as [agent.kata]"),
            (Runtime::Kata, "[hypervisors.qemu]", "write [hypervisor.NAME]"),
            (Runtime::Kata, "[Runtime]", "write [runtime]"),
            (Runtime::Kata, "[qemu]", "write [hypervisor.qemu]"),
        ] {
            let problem = problem(runtime, config);
            assert!(problem.contains(place) && !problem.contains("hunter2"), "{config}: {problem}");
        }
    }

    #[test]
    fn known_settings_and_those_of_a_newer_shim_pass() {
        let all = |names: &str| names.split_whitespace().flat_map(|name| [name, " = ''\n"]).collect::<String>();
        let gvisor =
            format!("a_newer_setting = 1\n{}[runsc_config]\nroot = ''\n{}", all(SHIM_SETTINGS), all(RUNSC_FLAGS));
        assert_eq!(problem(Runtime::GVisor, &gvisor), "");
        assert_eq!(problem(Runtime::Kata, "[hypervisor.clh]\na = 1\n[agent.kata]\n[runtime]\nb = 1\n[newer]"), "");
        assert_eq!(problem(Runtime::Custom, "oci-seccomp = true\n[runsc-config]"), "");
    }
}
