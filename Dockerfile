FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/mqgate ./cmd/mqgate
RUN install -d -m 0700 /out/lib/mqgate /out/lib/mqgate-keys && install -D -m 0644 packaging/mqgate.toml /out/etc/mqgate.toml

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/mqgate /usr/bin/
COPY --from=build /out/etc /etc/mqgate
COPY --from=build --chown=65532:65532 /out/lib /var/lib
USER 65532:65532
ENV MQGATE_CONFIG=/etc/mqgate/mqgate.toml
VOLUME /var/lib/mqgate /var/lib/mqgate-keys
EXPOSE 8181 15672 6711
ENTRYPOINT ["/usr/bin/mqgate"]
CMD ["serve"]
