# The daemon, gateways and the sample game's nodes. From the repository's root:
#   docker build -f deploy/Dockerfile -t quadmesh:0.1.0 .
FROM rust:1.95-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin quadmesh && mkdir /state

# It has the C library, the root certificates that PostgreSQL's TLS may need, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/quadmesh /usr/local/bin/quadmesh
COPY --from=build --chown=65532:65532 /state /var/lib/quadmesh
USER 65532:65532
WORKDIR /var/lib/quadmesh
ENV QUADMESH_LISTEN__MESH=0.0.0.0:7400 \
    QUADMESH_LISTEN__CLIENTS=0.0.0.0:7401 \
    QUADMESH_LISTEN__HTTP=0.0.0.0:7402
EXPOSE 7400/udp 7401/udp 7402/tcp
ENTRYPOINT ["/usr/local/bin/quadmesh"]
CMD ["run"]
