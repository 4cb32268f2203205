/* The kernel maps a program 64 KiB at a time, so code that never runs takes memory if it lies between code that does.
   This keeps such code together, by its functions' names. A name that matches nothing does no harm. */
SECTIONS {
  .text.seldom : {
    /* A kubeconfig and its logins. In a pod there is none. */
    *(.text.*regex* .text.*aho_corasick* .text.*jsonpath_rust* .text.*pest* .text.*file_config* .text.*file_loader*)
    /* Backtraces, help and parsers' errors. */
    *(.text.*gimli* .text.*addr2line* .text.*rustc_demangle* .text.*backtrace* .text.*miniz_oxide*)
    *(.text.*annotate_snippets* .text.*clap_builder*output* .text.*clap_builder*error* .text.*strsim*)
    *(.text.*Debug$GT$3fmt*)
    /* What only some nodes use. */
    *(.text.*p256* .text.*ecdsa* .text.*primeorder* .text.*primefield* .text.*crypto_bigint* .text.*elliptic_curve*)
    *(.text.*sandbar_fetch*oci* .text.*rustls*tls12* .text.*rustls*server* .text.*hyper_util*proxy*)
    *(.text.*rpm_ostree* .text.*sysext* .text.*crio* .text.*run7inspect* .text.*run7support* .text.*runtime_metrics*)
    *(SORT(.text.*serde_saphyr*)) *(SORT(.text.*granit_parser*)) *(.text.*encoding_rs*)
    /* Downloads and changes. */
    *(.text.*zlib_rs* .text.*flate2* .text.*sandbar_bzip2*)
    *(SORT(.text.*sandbar_payload*)) *(SORT(.text.*sandbar_fetch*)) *(SORT(.text.*ureq*)) *(SORT(.text.*zbus*))
  }
} INSERT AFTER .text;
