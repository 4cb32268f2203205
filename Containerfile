# The same image as `make image` builds, for those who have a container engine:
#   docker build -f Containerfile -t localhost/sandbar:dev .
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /source
COPY . .
# .cargo/config.toml makes the binaries static.
RUN cargo build --locked --release --package sandbar-agent --package sandbar-controller \
    && mkdir /image \
    && cp target/*/release/sandbar-agent target/*/release/sandbar-controller /image/

FROM scratch
COPY --from=build /image/ /
