# `make image` writes the same image with no container engine.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    packaging/binary /berm

FROM scratch
# For plugin registries, a session store or a trace collector behind TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /berm /usr/bin/berm
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/berm"]
CMD ["run"]
