FROM golang:1.26 AS build
WORKDIR /source
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /caudal ./cmd/caudal \
 && { cat LICENSE && scripts/licences /caudal; } >/LICENSES \
 && mkdir -p /folders/var/lib/caudal /folders/tmp && chmod 700 /folders/var/lib/caudal

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /LICENSES /
COPY --from=build /caudal /usr/bin/caudal
COPY --from=build --chown=65532:65532 /folders/ /
USER 65532:65532
# As variables, these also serve the commands that `docker exec` runs.
ENV PATH=/usr/bin CAUDAL_DATA_DIR=/var/lib/caudal CAUDAL_BIND=0.0.0.0
VOLUME /var/lib/caudal
EXPOSE 5671 5672 8080 8443 9092 9093 9094
ENTRYPOINT ["caudal"]
CMD ["serve"]
