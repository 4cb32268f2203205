/* The kernel maps a program 64 KiB at a time, so code that never runs takes memory if it lies between code that does.
   This keeps such code together. A v0 symbol also names its type arguments, and a number is the length of the next
   word. A pattern that matches nothing does no harm. */
SECTIONS {
  /* The compiler merges equal functions under any one of their names, so these may run whatever type they name. */
  .text.shared : {
    *(.text.*raw_vec* .text.*5alloc3vec* .text.*drop_in_place* .text.*drop_slow* .text.*new_uninit* .text.*5clone5Clone*)
    *(.text.*4Auth*7TryFrom* .text.*load_from_base64* .text.*is_accelerated* .text.*DisplayValue*)
  }
  .text.seldom : {
    /* A kubeconfig, its logins and its proxy. In a pod there is none. */
    *(.text.*file_config* .text.*file_loader* .text.*ExecCredential* .text.*read9SliceRead* .text.*buffered_input*)
    *(.text.*regex_automata?* .text.*regex_syntax?* .text.*5regex8builders* .text.*aho_corasick?* .text.*jsonpath_rust?*)
    *(.text.*4pest?* .text.*proxy5socks*)
    /* Backtraces, help and parsers' errors. */
    *(.text.*gimli?* .text.*addr2line?* .text.*rustc_demangle?* .text.*backtrace_rs* .text.*miniz_oxide?*)
    *(.text.*annotate_snippets?* .text.*2de7snippet* .text.*help_template* .text.*5usage* .text.*clap_builder5error*)
    *(.text.*strsim?* .text.*3fmt5Debug3fmt* .text.*jiff_core2tz* .text.*RawBoundsError*)
    /* What dependencies offer and the agent does not ask for. */
    *(.text.*5tls12* .text.*client3ech* .text.*4ring3rsa* .text.*4ring4sign* .text.*crl5types* .text.*25519*)
    *(.text.*multi_thread* .text.*8blocking4task* .text.*handshake6server* .text.*4wire4dict* .text.*encoding_rs?*)
    *libc.a:*gconv*(.text) *libc.a:*scanf*(.text) *libc.a:*wprintf*(.text) *libc.a:printf_fp*(.text) *libc.a:w*ops.o(.text)
    *libc.a:strto[df]*(.text) *libc.a:strtold*(.text) *libc.a:str*case*-*(.text*) *libc.a:nscd*(.text) *libgcc*.a:*(.text)
    /* What only some nodes use. */
    *(.text.*4p256*NistP256* .text.*primeorder?* .text.*primefield?* .text.*crypto_bigint?* .text.*sandbar_fetch9signature*)
    *(.text.*sandbar_fetch3oci* .text.*sandbar_payload4node* .text.*regex_lite?*)
    *(.text.*4crio* .text.*3k3s8endpoint* .text.*unit10exec_start* .text.*config_version*_shape* .text.*config_version2of*)
    *(.text.*sandbox_metrics* .text.*runtime_metrics* .text.*host5stats* .text.*prometheus_client8encoding*)
    *(.text.*run7inspect* .text.*run7support* .text.*install6launch* .text.*host7journal* .text.*format4json*)
    /* Changes, which an agent that starts on a settled node does not make. */
    *(.text.*rpm_ostree* .text.*sysext* .text.*12snapshotters* .text.*zbus*)
    *(.text.*sandbar_payload* .text.*sandbar_fetch* .text.*ureq* .text.*zlib_rs* .text.*flate2* .text.*sandbar_bzip2*)
    *libzstd_sys*:*(.text*) *liblzma_sys*:*(.text*)
  }
} INSERT AFTER .text;
