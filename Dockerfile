# docker build -t tacho .
# docker run --network host --gpus all -v tacho:/data tacho serve --upstream http://127.0.0.1:8000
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
ENV TACHO_DB=/data/tacho.db NVIDIA_DRIVER_CAPABILITIES=utility
VOLUME /data
EXPOSE 8484 8485
ENTRYPOINT ["/usr/bin/tacho"]
CMD ["serve"]
