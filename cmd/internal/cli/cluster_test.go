package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadToken(t *testing.T) {
	for text, want := range map[string]string{
		"ab":                             "ab",
		" ab \r\n\r\n":                   "ab",
		"\ufeffab\n":                     "ab",
		"\xff\xfea\x00b\x00\r\x00\n\x00": "ab", // as PowerShell redirects
		"\n":                             "",
		"s3cret\nmore\n":                 "",
		"s3cret\xff":                     "",
		strings.Repeat("s3cret", 200):    "",
	} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readToken(path)
		if got != want || (err == nil) != (want != "") || err != nil && strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.20q gives %q and %v, want %q", text, got, err, want)
		}
	}
}
