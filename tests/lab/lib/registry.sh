# shellcheck shell=bash
# Image registries, and pushing to them with no container engine.

REGISTRY_USER=lab
REGISTRY_PASSWORD=correct-horse-battery
PRIVATE_REGISTRY=$CONTROL_PLANE:5443

# start_registry [--private]: prints its address. The private one has a password, and a certificate from the lab's CA.
start_registry() {
  local name=registry address=$CONTROL_PLANE:5000 scheme=http tls='' auth=''
  setup tools
  if [[ ${1:-} == --private ]]; then
    name=private-registry address=$PRIVATE_REGISTRY scheme=https
    tls=", tls: {certificate: \"$STATE/pki/registry.crt\", key: \"$STATE/pki/registry.key\"}"
    auth="auth: {htpasswd: {realm: lab, path: \"$STATE/htpasswd\"}}"
    [[ -e $STATE/htpasswd ]] || make_registry_credentials
  fi
  cat >"$STATE/$name.yaml" <<END
version: 0.1
storage: {filesystem: {rootdirectory: "$STATE/$name"}}
http: {addr: "$address"$tls}
$auth
END
  start_daemon "$name" env -i "$BIN/docker-registry" serve "$STATE/$name.yaml"
  wait_for 60 "the registry" ask_registry "$scheme://$address/v2/"
  echo "$address"
}

make_registry_credentials() {
  make_certificate registry /CN=registry "IP:$CONTROL_PLANE"
  # The registry takes bcrypt alone, which the C library has and openssl has not.
  perl -e 'print "$ARGV[0]:", crypt($ARGV[1], q($2y$04$) . "." x 22), "\n"' "$REGISTRY_USER" "$REGISTRY_PASSWORD" \
    >"$STATE/htpasswd"
}

ask_registry() {
  in_lab curl -fsS --noproxy '*' --cacert "$STATE/pki/ca.crt" --user "$REGISTRY_USER:$REGISTRY_PASSWORD" "$@"
}

# describe KIND FILE: prints an OCI descriptor.
describe() {
  jq -cn --arg kind "$1" --arg digest "$(digest_of "$2")" --argjson size "$(wc -c <"$2")" \
    '{mediaType: "application/vnd.oci.image.\($kind)", digest: $digest, size: $size}'
}

# push_blob REPOSITORY_URL KIND FILE
push_blob() {
  local upload
  upload=$(ask_registry -X POST -D - -o /dev/null "$1/blobs/uploads/" | tr -d '\r' | sed -n 's/^location: //Ip')
  ask_registry -H 'Content-Type: application/octet-stream' -T "$3" "$upload&digest=$(digest_of "$3")"
  describe "$2" "$3"
}

# push_manifest REPOSITORY_URL KIND FILE
push_manifest() {
  ask_registry -H "Content-Type: application/vnd.oci.image.$2" -T "$3" "$1/manifests/$(digest_of "$3")"
  describe "$2" "$3"
}

# push_platform REPOSITORY_URL DIRECTORY SCRATCH: the directory is named for an architecture, and holds one for each layer.
push_platform() {
  local url=$1 architecture=${2##*/} work=$3 layer
  rm -f "$work"/{layers,diff-ids}
  for layer in "$2"/*; do
    tar -C "$layer" --sort=name --mtime=@0 --owner=0 --group=0 -cf "$work/layer" .
    digest_of "$work/layer" | jq -R . >>"$work/diff-ids"
    zstd --format=gzip -1 -qf "$work/layer" -o "$work/layer.gz"
    push_blob "$url" layer.v1.tar+gzip "$work/layer.gz" >>"$work/layers"
  done
  jq -cs --arg architecture "$architecture" \
    '{architecture: $architecture, os: "linux", rootfs: {type: "layers", diff_ids: .}}' "$work/diff-ids" >"$work/config"
  push_blob "$url" config.v1+json "$work/config" | jq -c --slurpfile layers "$work/layers" \
    '{schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json", config: ., layers: $layers}' \
    >"$work/manifest"
  push_manifest "$url" manifest.v1+json "$work/manifest" |
    jq -c --arg architecture "$architecture" '.platform = {architecture: $architecture, os: "linux"}'
}

# push_image REPOSITORY DIRECTORY: pushes DIRECTORY/ARCHITECTURE/LAYER/ to the private registry, and prints the reference.
push_image() {
  local url=https://$PRIVATE_REGISTRY/v2/$1 work platform
  compgen -G "$2/*/*/" >/dev/null || die "$2 holds no ARCHITECTURE/LAYER directory, such as amd64/1"
  start_registry --private >/dev/null
  work=$(mktemp -d -p "$STATE")
  for platform in "$2"/*; do push_platform "$url" "$platform" "$work"; done >"$work/platforms"
  jq -cs '{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: .}' "$work/platforms" \
    >"$work/index"
  push_manifest "$url" index.v1+json "$work/index" >/dev/null
  echo "$PRIVATE_REGISTRY/$1@$(digest_of "$work/index")"
  rm -r "$work"
}

# Pushes the images that are loaded to the open registry, each as a repository of its whole name.
serve_images() {
  local archive work url name manifest blob
  url=http://$(start_registry)/v2
  for archive in "$STATE"/images/*.tar; do
    work=$(mktemp -d -p "$STATE")
    tar -C "$work" -xf "$archive"
    name=$(jq -r '.manifests[0].annotations["io.containerd.image.name"]' "$work/index.json")
    manifest=$work/blobs/$(jq -r '.manifests[0].digest | sub(":"; "/")' "$work/index.json")
    for blob in "$work"/blobs/*/*; do push_blob "$url/${name%:*}" blob "$blob" >/dev/null; done
    ask_registry -H 'Content-Type: application/vnd.oci.image.manifest.v1+json' -T "$manifest" \
      "$url/${name%:*}/manifests/${name##*:}"
    rm -r "$work"
  done
}
