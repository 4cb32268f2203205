//! Reasons that an agent gives.

reasons! {
    AS_EXPECTED = "AsExpected": "Nothing is wrong or under way." => "";
    NOT_YET_OCCURRED = "NotYetOccurred": "No change under way has reached this step." => "";
    NOT_NEEDED = "NotNeeded": "The change does without this step." => "";
    DONE = "Done": "The step is done." => "";
    VERIFIED = "Verified": "Every handler passed its verification." => "";
    NOT_INSTALLED = "NotInstalled": "Nothing of sandbar's is on the host." => "";
    PREPARING = "Preparing": "The agent is downloading and unpacking." => "";
    WAITING_FOR_GRANT = "WaitingForGrant": "The node is prepared and waits for its turn."
        => "If it takes long, see the pool's Progressing condition.";
    ALREADY_APPLIED = "AlreadyApplied": "The host matches the version already." => "";
    APPLYING = "Applying": "The agent is changing files or the OS." => "";
    RESTARTING_RUNTIME = "RestartingRuntime": "The container runtime is restarting. Pods keep running." => "";
    VERIFYING = "Verifying": "A probe pod is being run." => "";
    DRAINING = "Draining": "Pods are being evicted. The message names what holds them."
        => "If a PodDisruptionBudget is named, give its pods room elsewhere or relax it within the pool's drainTimeout.";
    REBOOTING = "Rebooting": "The node is rebooting into the new deployment." => "";
    ROLLING_BACK = "RollingBack": "A change failed and the last good state is being restored."
        => "Read status.lastFailure.";
    CLEANING_UP = "CleaningUp": "The agent is removing what is no longer used." => "";
    DRIFT = "Drift": "Something else changed sandbar's files or registration, and the agent is repairing it." => "";

    SANDBOXES_RUNNING = "SandboxesRunning": "Pods still run on a handler that is to go."
        => "Delete or move the pods named, or set the pool's disruption.runningSandboxes to Evict.";
    WAITING_FOR_REBOOT = "WaitingForReboot": "The change is staged and the pool's disruption.reboot is Manual."
        => "Drain and reboot the node, or let kured do it.";
    OS_BUSY = "OSBusy": "Someone else has an rpm-ostree transaction running or an update staged."
        => "Let it finish or reboot into it. `rpm-ostree status` on the node shows it.";
    NODE_BUSY = "NodeBusy": "The Machine Config Operator, kured or an autoscaler is working on the node."
        => "Wait for it to finish.";
    RUNTIME_UNAVAILABLE = "RuntimeUnavailable": "The container runtime does not answer."
        => "Read its journal on the node.";
    PROBE_PENDING = "ProbePending": "The handler is served, but no probe pod could be created or admitted yet."
        => "Make room on the node, or mend what the message names. The agent tries again.";

    CPU_FLAG_MISSING = "CPUFlagMissing": "The processor lacks a required flag."
        => "Use bare metal or nested virtualization, or take the node out of the pool.";
    DEVICE_MISSING = "DeviceMissing": "A required device, such as /dev/kvm, does not open."
        => "Turn on virtualization for the machine, or take the node out of the pool.";
    KERNEL_MODULE_MISSING = "KernelModuleMissing": "A required kernel module is not available."
        => "Install the kernel's module package on the node.";
    INSTALL_DIR_NOT_EXECUTABLE = "InstallDirNotExecutable": "The install directory is on a noexec mount."
        => "Set the chart's agent.installDir to a directory that allows programs.";
    INSUFFICIENT_SPACE = "InsufficientSpace": "The install directory's file system is nearly full."
        => "Free some space, or set the chart's agent.installDir.";
    METHOD_UNSUPPORTED = "MethodUnsupported": "The host lacks what the install method needs."
        => "Use another install method for this node.";
    RUNTIME_UNSUPPORTED = "RuntimeUnsupported": "The container runtime, or its version, cannot run this handler."
        => "Upgrade the container runtime, or take the node out of the pool.";

    RUNTIME_NOT_FOUND = "RuntimeNotFound": "The agent cannot tell which container runtime the kubelet uses."
        => "Set the socket, unit and config path under the chart's agent.runtime.";
    RUNTIME_CONFIG_UNSAFE = "RuntimeConfigUnsafe": "The container runtime's config would not load, or cannot be edited safely."
        => "Mend the file named. The agent notices by itself.";
    HANDLER_CONFLICT = "HandlerConflict": "Someone else defines a handler of the same name."
        => "Remove that definition, or rename the handler.";
    NO_MATCHING_SOURCE = "NoMatchingSource": "No source is for this node's architecture and OS version."
        => "Add one to the SandboxExtension.";
    DOWNLOAD_FAILED = "DownloadFailed": "A source could not be fetched."
        => "Check the address, proxy, CA bundle and pull secrets, or use a mirror. The agent tries again.";
    DIGEST_MISMATCH = "DigestMismatch": "A download is not what its digest says."
        => "Correct the digest or the address in the SandboxExtension.";
    ARCHIVE_INVALID = "ArchiveInvalid": "An archive or image is damaged, or has an unsafe entry."
        => "Rebuild it and update the digest.";
    ARCHIVE_TOO_LARGE = "ArchiveTooLarge": "A download is past a size limit." => "Use a smaller payload.";
    DISK_FULL = "DiskFull": "The node's disk filled up." => "Free some space. The agent tries again.";
    HOST_WRITE_FAILED = "HostWriteFailed": "A file on the host could not be read or written."
        => "Check the path named for a read-only mount, SELinux denials and disk errors.";
    SHIM_NOT_FOUND = "ShimNotFound": "The shim, or a file that it needs, is not in the payload or on the host."
        => "Correct the handler's shim or baseConfig, or the source.";
    INVALID_CONFIG = "InvalidConfig": "A handler's config or baseConfig cannot be used." => "Correct it.";
    INSTALL_FAILED = "InstallFailed": "rpm-ostree, systemd-sysext or modprobe failed."
        => "Mend what the message names, then retry.";
    DEPLOYMENT_LOST = "DeploymentLost": "The node rebooted, but not into the staged deployment."
        => "See `journalctl -b -1 -u ostree-finalize-staged` on the node, then retry.";
    REBOOT_FAILED = "RebootFailed": "The node was told to reboot and did not."
        => "See `systemd-inhibit --list` on the node, then retry.";
    DRAIN_TIMEOUT = "DrainTimeout": "Evictions took longer than the pool's drainTimeout."
        => "Unblock the pods named, or raise the pool's disruption.drainTimeout, then retry.";
    RUNTIME_RESTART_FAILED = "RuntimeRestartFailed": "The container runtime did not come back with the new config."
        => "Read status.lastFailure.logTail, mend the cause, then retry.";
    HANDLER_NOT_SERVED = "HandlerNotServed": "The container runtime restarted but does not list the handler."
        => "Check that the config file in status.host is the one that it reads, then retry.";
    PROBE_FAILED = "ProbeFailed": "A sandboxed pod did not start."
        => "Read status.lastFailure.logTail, correct the SandboxExtension or the node, then retry.";
    NOT_SANDBOXED = "NotSandboxed": "The probe pod ran on the node's own kernel."
        => "Correct the handler's shim. For a shim that is no sandbox, set verify to Handler.";
    GUARD_REVERTED = "GuardReverted": "The container runtime stayed down, and the guard restored the last good state."
        => "See `journalctl -t sandbar-guard` on the node, mend the cause, then retry.";
    ROLLBACK_FAILED = "RollbackFailed": "The last good state could not be restored yet."
        => "Mend what the message names. The agent keeps trying.";
    DRIFT_FIGHT = "DriftFight": "Something undid three repairs within an hour, so the agent stopped repairing."
        => "Stop the tool that changes the file named, then retry.";
    AGENT_TOO_OLD = "AgentTooOld": "The node's spec has fields that this agent does not know."
        => "Let the agent DaemonSet finish its upgrade.";
    STATE_UNREADABLE = "StateUnreadable": "The state file on the host is damaged, or is from a newer sandbar."
        => "Upgrade the agent; or move the file away, and the agent works from what it finds on the host.";
    NODE_UPDATE_FAILED = "NodeUpdateFailed": "The API server refused a change to the Node's labels, taints or cordon."
        => "Mend what the message names, such as an admission webhook. The agent tries again.";
    METADATA_CONFLICT = "MetadataConflict": "Someone else set a key of the pool's nodeMetadata to another value."
        => "Remove the key from the Node or from the pool.";
}
