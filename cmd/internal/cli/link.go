package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nograd-go/nograd/eval/cluster"
)

// newLink takes all secrets from the environment, since other users of a machine can read a command line.
func newLink(url string) (link cluster.Link, err error) {
	if strings.ContainsAny(url, "@?") {
		return link, errors.New("--cluster holds a password or token; expected it in NOGRAD_TOKEN, NOGRAD_TOKEN_FILE or NOGRAD_CREDS")
	}
	link = cluster.Link{
		URL: url, Token: strings.TrimSpace(os.Getenv("NOGRAD_TOKEN")), CredentialsFile: os.Getenv("NOGRAD_CREDS"),
		CAFile: os.Getenv("NOGRAD_TLS_CA"), CertFile: os.Getenv("NOGRAD_TLS_CERT"), KeyFile: os.Getenv("NOGRAD_TLS_KEY"),
	}
	for _, name := range []string{"NOGRAD_TOKEN_FILE", "NOGRAD_CREDS", "NOGRAD_TLS_CA", "NOGRAD_TLS_CERT", "NOGRAD_TLS_KEY"} {
		// The value is not shown, since it may be the secret itself.
		if _, err := os.Stat(os.Getenv(name)); err != nil && os.Getenv(name) != "" {
			return link, fmt.Errorf("%s: %w; expected the name of a file, not its contents", name, errors.Unwrap(err))
		}
	}
	switch path := os.Getenv("NOGRAD_TOKEN_FILE"); {
	case path == "":
	case link.Token != "":
		return link, errors.New("both NOGRAD_TOKEN and NOGRAD_TOKEN_FILE are set; expected one")
	default:
		if link.Token, err = readToken(path); err != nil {
			return link, fmt.Errorf("NOGRAD_TOKEN_FILE: %w", err)
		}
	}
	return link, nil
}

// maxTokenBytes leaves room in the 4 KiB that a NATS server allows for a client's greeting.
const maxTokenBytes = 1024

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // It is only read.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTokenBytes+1))
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(text))
	if token == "" || len(text) > maxTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%s: holds no token; expected one line of 1 to %d ASCII characters", path, maxTokenBytes)
	}
	return token, nil
}
