# Makes the stand-in for k3s a process of the right name, with real containerd and a real kubelet as its children.
use strict;
use warnings;

sub slurp {
    open my $file, '<', $_[0] or die "$_[0]: $!\n";
    local $/;
    return scalar <$file>;
}

sub spew {
    open my $file, '>', $_[0] or die "$_[0]: $!\n";
    print {$file} $_[1];
    close $file or die "$_[0]: $!\n";
}

# Takes a name and a command line, as ps shows them.
sub become {
    $0 = $_[1];
    spew('/proc/self/comm', $_[0]);
}

# A path under which a program runs with another name.
sub alias {
    my ($program, $name) = @_;
    mkdir '/run/stand-ins';
    symlink $program, "/run/stand-ins/$name";
    return "/run/stand-ins/$name";
}

my @children;

sub start {
    my $pid = fork // die "fork: $!\n";
    return push @children, $pid if $pid;
    delete $ENV{NOTIFY_SOCKET};
    exec 'setpriv', '--pdeathsig', 'KILL', @_ or die "$_[0]: $!\n";
}

sub wait_for_runtime {
    my ($socket) = @_;
    my $no_hang = 1;
    until (-S $socket && system("ctr --address $socket --connect-timeout 200ms version >/dev/null 2>&1") == 0) {
        die "containerd exited\n" if waitpid $children[0], $no_hang;
        select undef, undef, undef, 0.05;
    }
}

sub supervise {
    $SIG{TERM} = sub {
        kill 'KILL', @children;
        waitpid $_, 0 for @children;
        exit;
    };
    system 'systemd-notify', '--ready';
    wait;
    die "a child exited\n";
}

1;
