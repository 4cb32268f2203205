{{/*
What Kata's own RuntimeClasses reserve for a handler's virtual machine. Takes the handler, and whether it takes a key.
As for the agent, the name of a shipped config says more than the handler's own.
*/}}
{{- define "sandbar.kataOverhead" -}}
{{- $handler := first . }}
{{- $light := "clh|cloud-hypervisor|dragonball|fc|firecracker|openvmm|stratovirt" }}
{{- $known := printf "^(qemu|remote|%s)(-|$)" $light }}
{{- $shipped := regexReplaceAll `^configuration-(rs-)?(.*)\.toml$` (base ($handler.baseConfig | default "")) "${2}" }}
{{- $variant := ternary $shipped (trimPrefix "kata-" $handler.name) (regexMatch $known $shipped) }}
{{- $words := list }}
{{- /* The second is for OpenShift's names, which leave out the hypervisor. */}}
{{- if or (regexMatch $known $variant) (regexMatch "^(se|nvidia-gpu|(snp|tdx)(-nvidia-gpu)?)$" $variant) }}
  {{- $words = splitList "-" $variant }}
{{- end }}
{{- if and (has "nvidia" $words) (has "gpu" $words) }}
cpu: "1"
memory: 10240Mi
{{- else if or (has "snp" $words) (has "tdx" $words) (has "se" $words) }}
cpu: "1"
memory: {{ ternary "1024Mi" "2048Mi" (has "se" $words) }}
{{- else if has "remote" $words }}
cpu: 250m
memory: 120Mi
{{- else }}
cpu: 250m
memory: {{ ternary "130Mi" "320Mi" (regexMatch (printf "(^|-)(%s)" $light) $variant) }}
{{- end }}
{{- if and (last .) (has "snp" $words) }}
sev-snp.amd.com/esids: "1"
{{- else if and (last .) (has "tdx" $words) }}
tdx.intel.com/keys: "1"
{{- end }}
{{- end }}
