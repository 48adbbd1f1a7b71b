# The arena's dedicated server, for Agones. From the root of the repository:
#   docker build -f deploy/Dockerfile -t arena:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p netcore-examples --bin arena --features agones

FROM debian:bookworm-slim
COPY --from=build /source/target/release/arena /usr/local/bin/arena
USER 65534:65534
EXPOSE 7100/udp
# With no shell in between, SIGTERM reaches the server, which drains.
ENTRYPOINT ["arena"]
CMD ["server", "--listen", "0.0.0.0:7100"]
