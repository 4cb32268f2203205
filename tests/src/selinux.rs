//! A virtual machine that enforces SELinux, as `LAB_VM_SELINUX` makes it.

use std::env;

use crate::Node;

impl Node<'_> {
    /// Whether the caller asked for SELinux, in which case it must be enforcing.
    #[track_caller]
    pub fn enforces_selinux(&self) -> bool {
        let is_wanted = env::var_os("LAB_VM_SELINUX").is_some_and(|value| !value.is_empty());
        assert!(!is_wanted || self.sh("getenforce") == "Enforcing", "{} does not enforce its policy", self.name());
        is_wanted
    }

    /// Prints the domain of each program that runs, and the denials of all boots. None of those may be about sandbar.
    #[track_caller]
    pub fn assert_selinux_denied_nothing_of_ours(&self) {
        let domains = self.sh("ps -N --ppid 2 -p 2 -o label=,comm= | cut -d : -f 3,4- | sort -u");
        let denials = self.sh("journalctl --sync; journalctl -q -o cat | grep -oE 'avc: +denied.*' | \
                               sed -E 's/ (pid|ino)=[0-9]+//g' | sort | uniq -c || true");
        println!("Domains:\n{domains}\nDenials:\n{denials}");
        assert!(!["sandbar", "runsc"].iter().any(|name| denials.contains(name)), "a denial names sandbar or runsc");
    }
}
