//! The table. A reason's variant is its name on the wire, unless one is given.

reasons! {
    agent {
        AsExpected: "Nothing is wrong or under way." => "";
        NotYetOccurred: "No change under way has reached this step." => "";
        NotNeeded: "The change does without this step." => "";
        Done: "The step is done." => "";
        Verified: "Every handler passed its verification." => "";
        NotInstalled: "Nothing of sandbar's is on the host." => "";
        Preparing: "The agent is downloading and unpacking." => "";
        WaitingForGrant: "The node is prepared and waits for its turn."
            => "If it takes long, see the pool's Progressing condition.";
        AlreadyApplied: "The host matches the version already." => "";
        Applying: "The agent is changing files or the OS." => "";
        RestartingRuntime: "The container runtime is restarting. Pods keep running." => "";
        Verifying: "A probe pod is being run." => "";
        Draining: "Pods are being evicted. The message names what holds them."
            => "If a PodDisruptionBudget is named, give its pods room elsewhere or relax it within the pool's drainTimeout.";
        Rebooting: "The node is rebooting into the new deployment." => "";
        RollingBack: "A change failed and the last good state is being restored." => "Read status.lastFailure.";
        CleaningUp: "The agent is removing what is no longer used." => "";
        Drift: "Something else changed sandbar's files or registration, and the agent is repairing it." => "";

        SandboxesRunning: "Pods still run on a handler that is to go. In its turn the node stops taking new ones."
            => "Delete or move the pods named, or set the pool's disruption.runningSandboxes to Evict.";
        WaitingForReboot: "The change is staged and the pool's disruption.reboot is Manual."
            => "Drain and reboot the node, or let kured do it.";
        OsBusy = "OSBusy": "Someone else has an rpm-ostree transaction running or an update staged."
            => "Let it finish or reboot into it. `rpm-ostree status` on the node shows it.";
        NodeBusy: "The Machine Config Operator, kured or an autoscaler is working on the node."
            => "Wait for it to finish.";
        MachineConfigDegraded: "The Machine Config Operator has given up on the node. The message has its reason."
            => "Fix that. If sandbar's packages are in its way, take the node out of its pool: removal still goes ahead.";
        BarePodsRunning: "The node must be drained, and has pods that no controller would create again."
            => "Delete the pods named, or set the pool's disruption.barePods to Evict.";
        RuntimeUnavailable: "The container runtime does not answer." => "Read its journal on the node.";
        ProbePending: "A probe pod was refused, or found no image or network, so nothing is proven yet."
            => "Fix what the message names, such as a quota or a webhook. The agent tries again.";
        NodeFull: "The node has no room for a probe pod." => "Make room on the node. The agent tries again.";
        PendingRuntimeEdit: "A restart would also load someone else's edit of the container runtime's config."
            => "Restart the runtime yourself, undo the edit, or set the pool's disruption.pendingRuntimeEdits to Load.";
        WaitingForDependency: "A handler needs a service on the node that does not answer, such as cloud-api-adaptor."
            => "Run it on the node. The agent notices by itself.";

        ArchitectureUnsupported: "The handler is for another architecture." => "Select other nodes, or correct requires.arch.";
        FileMissing: "A required file is missing or has another content, as without SEV-SNP, TDX or a GPU driver."
            => "Turn the feature on in the firmware and the kernel, or let the node go without the handler.";
        DriverUnsupported: "gVisor's nvproxy does not know the version of the node's NVIDIA driver."
            => "Install a driver that `runsc nvproxy list-supported-drivers` names, or another gVisor.";
        DeviceInUse: "The device named for a thin pool is in use or holds data, and is left alone."
            => "Name another device, or empty this one yourself, as with `blkdiscard --zeroout`.";
        CpuFlagMissing = "CPUFlagMissing": "The processor lacks a required flag."
            => "Use bare metal or nested virtualization, or take the node out of the pool.";
        DeviceMissing: "A required device, such as /dev/kvm, does not open."
            => "Turn on virtualization for the machine, or take the node out of the pool.";
        KernelModuleMissing: "A required kernel module is not available."
            => "Install the kernel's module package on the node.";
        InstallDirNotExecutable: "The install directory is on a noexec mount."
            => "Set the chart's agent.installDir to a directory that allows programs.";
        InstallDirInUse: "The install directory holds files that are not sandbar's."
            => "Set the chart's agent.installDir to a directory of sandbar's own.";
        InsufficientSpace: "The install directory's file system is nearly full."
            => "Free some space, or set the chart's agent.installDir.";
        MethodUnsupported: "The host lacks what the install method needs."
            => "Use another install method for this node.";
        RuntimeUnsupported: "The container runtime, or its version, cannot run this handler."
            => "Upgrade the container runtime, or take the node out of the pool.";

        RuntimeNotFound: "The agent cannot tell which container runtime the kubelet uses."
            => "Set the socket, unit and config path under the chart's agent.runtime.";
        RuntimeConfigUnsafe: "The container runtime's config would not load, or cannot be edited safely."
            => "Fix the file named. The agent notices by itself.";
        HandlerConflict: "Two extensions of the pool, or someone else on the node, define a handler of one name."
            => "Rename the handler, or remove the other definition.";
        NoMatchingSource: "No source is for this node's architecture and OS version."
            => "Add one to the SandboxExtension.";
        DownloadFailed: "A source could not be fetched."
            => "Check the address, proxy, CA bundle and pull secrets, or use a mirror. The agent tries again.";
        DigestMismatch: "A download is not what its digest says."
            => "Correct the digest or the address in the SandboxExtension.";
        SignatureInvalid: "A source has no signature by the key that it names."
            => "Sign it, copy its signature to the mirror, or correct signature in the SandboxExtension.";
        ArchiveInvalid: "An archive or image is damaged, or has an unsafe entry."
            => "Rebuild it and update the digest.";
        ArchiveTooLarge: "A download is past a size limit." => "Use a smaller payload.";
        DiskFull: "The node's disk is full, or would come near the kubelet's eviction threshold."
            => "Free some space. The agent tries again.";
        HostWriteFailed: "A file on the host could not be read or written."
            => "Check the path named for a read-only mount, SELinux denials and disk errors.";
        ShimNotFound: "The shim, or a file that it needs, is not in the payload or on the host, or cannot run on this node."
            => "Correct the handler's shim or baseConfig, or the source.";
        InvalidConfig: "A handler's config or baseConfig cannot be used." => "Correct it.";
        InstallFailed: "rpm-ostree, systemd-sysext or modprobe failed." => "Fix what the message names, then retry.";
        SnapshotterFailed: "A snapshotter could not be set up, or containerd did not load it."
            => "Read status.lastFailure.logTail, fix the cause, then retry.";
        DeploymentLost: "The node rebooted, but not into the staged deployment."
            => "See `journalctl -b -1 -u ostree-finalize-staged` on the node, then retry.";
        RebootFailed: "The node was told to reboot and did not."
            => "See `systemd-inhibit --list` on the node, then retry.";
        DrainTimeout: "Evictions took longer than the pool's drainTimeout."
            => "Unblock the pods named, or raise the pool's disruption.drainTimeout, then retry.";
        RuntimeRestartFailed: "The container runtime did not come back with the new config."
            => "Read status.lastFailure.logTail, fix the cause, then retry.";
        HandlerNotServed: "The container runtime restarted but does not list the handler."
            => "Check that the config file in status.host is the one that it reads, then retry.";
        ProbeFailed: "A sandboxed pod did not start."
            => "Read status.lastFailure.logTail, correct the SandboxExtension or the node, then retry.";
        NotSandboxed: "The probe pod ran on the node's own kernel."
            => "Correct the handler's shim. For a runtime that shares the kernel, set verify to Pod.";
        CheckFailed: "One of the pool's verification.checks failed."
            => "Read its output in the message or in status.lastFailure.logTail, then correct the extension or the check.";
        GuardReverted: "The container runtime stayed down, and the guard restored the last good state."
            => "See `journalctl -t sandbar-guard` on the node, fix the cause, then retry.";
        RollbackFailed: "The last good state could not be restored yet."
            => "Fix what the message names. The agent keeps trying.";
        DriftFight: "Something undid three repairs within an hour, so the agent stopped repairing."
            => "Stop the tool that changes the file named, then retry.";
        AgentTooOld: "The node's spec has fields that this agent does not know."
            => "Let the agent DaemonSet finish its upgrade.";
        StateUnreadable: "The state file on the host is damaged, or is from a newer sandbar."
            => "Upgrade the agent; or move the file away, and the agent works from what it finds on the host.";
        NodeUpdateFailed: "The API server refused a change to the Node's labels, taints or cordon."
            => "Fix what the message names, such as an admission webhook. The agent tries again.";
        MetadataConflict: "Someone else set a key of the pool's nodeMetadata to another value."
            => "Remove the key from the Node or from the pool.";
    }
    controller {
        AllNodesReady: "Every node that is neither held nor ineligible has the pool's version." => "";
        NoNodesSelected: "The pool's selector matches no node."
            => "If it should, compare nodeSelector with `kubectl get nodes --show-labels`.";
        Usable: "The extension is valid, and each handler has its RuntimeClass." => "";

        ExtensionNotFound: "The pool names a SandboxExtension that does not exist."
            => "Create it, or correct the pool's extensions.";
        ExtensionTerminating: "The SandboxExtension is being deleted."
            => "Create it again once it is gone, or take it out of the pool.";
        ExtensionInvalid: "The SandboxExtension has a mistake, such as a config that is not TOML."
            => "Correct what the message names.";
        RuntimeClassNotFound: "No RuntimeClass names the handler."
            => "Create one that selects on the handler's ready label.";
        RuntimeClassUnguarded: "No RuntimeClass of the handler selects on its ready label, so pods could land on nodes that lack it."
            => "Add the label to the RuntimeClass's scheduling.nodeSelector.";
        PoolTooLarge: "The pool's extensions, nodeMetadata and checks are past 512 KiB together, and would not fit in a SandboxNode."
            => "Move what handlers share into a baseConfig in the payload, or split the pool.";
        ExtensionsNotReady: "The node keeps what it has until the pool's extensions can be used."
            => "Fix what the pool's ExtensionsReady condition names.";

        RollingOut: "Nodes are preparing or changing." => "";
        Granted: "The node has been given its turn." => "";
        WaitingForReport: "The agent has not yet answered the node's latest spec." => "";
        WaitingToPrepare: "The canaries, or as many nodes as maxPreparing allows, are downloading."
            => "Wait, or raise rollout.maxPreparing.";
        WaitingForSlot: "As many nodes as maxUnavailable allows are changing, soaking, failed or, for a drain, down."
            => "Wait. If the pool is Stalled, fix those nodes and retry, or hold them.";
        WaitingForCanary: "The first nodes have not yet verified and soaked the new version."
            => "Wait. If the pool is Stalled, correct the extension, or hold the canary so that another node is tried.";
        WaitingForWindow: "The change is disruptive and no maintenance window is open."
            => "Wait until the time in the message, or edit rollout.windows.";
        WaitingForFinalizer: "No node is changed until the pool has its finalizer."
            => "If it lasts, the controller's log says why the API server refuses it.";
        Paused: "The pool's rollout.paused is true." => "Set it to false to go on.";
        Held: "The Node has the annotation sandbar.dev/hold, so it is left as it is." => "Remove the annotation to go on.";
        Deleting: "The pool is deleted, and stays until its nodes are disabled."
            => "If it lasts, status.attention names the nodes. Hold one to leave it as it is.";

        NoReport: "The node's agent has not reported yet." => "If it lasts, read the agent's log.";
        ReportLost: "The node's SandboxNode was deleted, and the node keeps its slot until its agent has reported again."
            => "If it lasts, read the agent's log, or hold the node.";
        AgentNotRunning: "The node has no Ready agent pod."
            => "See the pods of the DaemonSet sandbar-agent, and check that its nodeSelector covers the node.";
        NodeNotReady: "The Node is not Ready." => "Bring it back, delete it or hold it.";
        NodeDeadlineExceeded: "A node has been changing, or silent, for longer than nodeDeadline."
            => "Fix the node and retry, or hold or delete it. If it is only slow, raise rollout.nodeDeadline.";
        NodesUnavailable: "Some nodes do not serve their handlers, or cannot be heard."
            => "status.attention names them.";
        NodesFailed: "Nodes have failed."
            => "Run `kubectl sandbar why NODE`. Then correct the extension, or fix the node and retry.";
        NodeConflict: "The pool selects a node that belongs to another pool."
            => "Change a selector or the node's labels, so that one pool selects it.";
        AllNodesIneligible: "No node of the pool has what its extensions require."
            => "status.attention says what each lacks. Select other nodes, or correct requires.";
        IneligibleNodeOutdated: "A node keeps an older version, since it lacks what the new one requires."
            => "Give it what it lacks, hold it, or take it out of the pool.";
        InvalidWindow: "A maintenance window has an unknown time zone, and never opens."
            => "Give an IANA time zone, such as Europe/Berlin.";
        SandboxesOutdated: "Sandboxes that began on an older version are still running."
            => "List them with `kubectl sandbar pods -A --outdated`. End them, or set the pool's disruption.outdatedSandboxes to Evict.";
        NodesOutdated: "Nodes still have an older version, and so do their sandboxes." => "See the pool's Ready condition and status.attention.";
        SandboxesUnknown: "Some nodes do not say which versions their sandboxes run."
            => "Bring back the nodes in status.attention, or let the agent DaemonSet finish its upgrade.";
        Unreadable: "The controller cannot read the object, and leaves it and its nodes as they are."
            => "Upgrade the controller to the version of the CRDs and the agents, or correct what the message names.";
        WriteRefused: "The API server refuses the controller's write, or keeps failing it."
            => "Fix what the message names, such as an admission policy or etcd. The controller tries again.";
    }
}
