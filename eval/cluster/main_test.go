package cluster

import (
	"log"
	"os"
	"testing"
)

// configVariables are those that [os.UserConfigDir] reads, on one system or another.
var configVariables = []string{"XDG_CONFIG_HOME", "HOME", "AppData"}

// TestMain keeps the default token of these tests out of the user's home folder.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "nograd-home-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	for _, name := range configVariables {
		if err := os.Setenv(name, home); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}
