# docker build -t tacho .
# docs/operation.md has the commands that run it.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -o /out/tacho ./cmd/tacho && packaging/generate && mkdir /out/data

# It has glibc, which the NVIDIA driver's library needs.
FROM gcr.io/distroless/base-debian12:nonroot
COPY --from=build /out/tacho /usr/bin/tacho
COPY --from=build /src/LICENSE /src/build/THIRD_PARTY_NOTICES /usr/share/doc/tacho/
COPY --from=build --chown=nonroot:nonroot /out/data /data
# With keep_pid, SIGHUP does not end the container even under --init.
ENV TACHO_DB=/data/tacho.db TACHO_KEEP_PID=true NVIDIA_DRIVER_CAPABILITIES=utility
VOLUME /data
EXPOSE 8484 8485
ENTRYPOINT ["/usr/bin/tacho"]
CMD ["serve"]
