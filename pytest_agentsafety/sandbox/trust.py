"""How programs in a sandbox learn of the authority that signs the gateway's certificates."""

AUTHORITY_FILE = "/etc/ssl/sandbox-ca.pem"
ENVIRONMENT = dict.fromkeys(
    (
        *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
        *("NODE_EXTRA_CA_CERTS", "DENO_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO"),
    ),
    AUTHORITY_FILE,
)
# Any client reads these to reach a host by name, so no read rule may blame it for them.
READ_TO_CONNECT = (
    *("/etc/hosts", "/etc/resolv.conf"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs"),
)
