# A tag such as v1.2.3 publishes the image for amd64 and arm64, the chart, install.yaml, and the kubectl plugin
# with its krew manifest.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag is the workspace's version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[0].version')
          [[ $GITHUB_REF_NAME == "v$version" ]] || { echo "::error::Cargo.toml says $version"; exit 1; }
      - name: Build the image
        run: make image "ARCHIVE=dist/image-$ARCH.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  plugin:
    strategy:
      matrix:
        include:
          # With musl, since a static glibc crashes on another distribution's name service modules.
          - {platform: linux-amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
          - {platform: windows-amd64, runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      PROGRAM: kubectl-sandbar${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build the plugin
        run: |
          cargo build --locked --release --package kubectl-sandbar --target "$TARGET"
          built=target/$TARGET/release
          [[ $PLATFORM == darwin-amd64 ]] || "$built/$PROGRAM" --help
          mkdir dist
          tar -czf "dist/kubectl-sandbar-$PLATFORM.tar.gz" LICENSE -C "$built" "$PROGRAM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist
          if-no-files-found: error

  publish:
    needs: [test, build, plugin]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Log in
        run: |
          # Image names are lower case, and an owner's name may not be.
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Push the image
        run: |
          image=$REGISTRY/sandbar:$VERSION
          for arch in amd64 arm64; do
            skopeo copy "oci-archive:dist/image-$arch.tar" "docker://$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the chart
        run: |
          manifests/package "$REGISTRY/sandbar" "$VERSION" dist
          helm push "dist/sandbar-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Create the release
        run: |
          .ci/krew-manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$GITHUB_REF_NAME" dist >dist/sandbar.yaml
          cd dist
          sha256sum -- * >../SHA256SUMS
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" -- * ../SHA256SUMS
