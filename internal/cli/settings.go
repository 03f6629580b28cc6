package cli

import (
	"fmt"
	"os"
)

// folderVersion changes when a run folder can no longer be read as before.
const folderVersion = 1

// runSettings is the part of settings.json that every kind of run has.
type runSettings struct {
	Version   int      `json:"version"`
	Command   string   `json:"command"`
	Arguments []string `json:"arguments"`
	ModelHash string   `json:"model_hash"`
	dataSettings
	Workers         int      `json:"workers,omitzero"`
	Device          device   `json:"device"`
	Memory          int64    `json:"memory,omitzero"`
	CheckpointEvery duration `json:"checkpoint_every"`
}

func (f runFlags) newSettings(command string, modelText []byte, data dataSettings, compute computeFlags) runSettings {
	return runSettings{
		Version: folderVersion, Command: command, Arguments: withoutClusterFlags(os.Args[1:]), ModelHash: hash(modelText), dataSettings: data,
		Workers: max(0, int(compute.Workers)), Device: compute.Device, Memory: int64(compute.Memory), CheckpointEvery: f.CheckpointEvery,
	}
}

func (s runSettings) compute() computeFlags {
	return computeFlags{machineFlags: machineFlags{threads(s.Workers), s.Device, byteSize(s.Memory)}}
}

// loadSettings reads the version on its own first, since another may give any field another type.
func (r *runFolder) loadSettings() (s runSettings, err error) {
	var head struct{ Version int }
	if err := r.loadJSON(settingsFile, &head); err != nil {
		return s, err
	}
	if head.Version != folderVersion {
		return s, fmt.Errorf("%s: has version %d; this nograd reads version %d", r.file(settingsFile), head.Version, folderVersion)
	}
	err = r.loadJSON(settingsFile, &s)
	return s, err
}

// loadModel reads the folder's copy of the model, which must not have changed.
func (r *runFolder) loadModel(s runSettings) (namedModel, error) {
	file := modelArgument{r.file(modelFile)}
	model, err := file.loadModel()
	if err != nil {
		return namedModel{}, err
	}
	text, err := file.modelText(model)
	if err == nil && hash(text) != s.ModelHash {
		err = fmt.Errorf("%s: has changed since the run began; expected the same model", file.Model)
	}
	return model, err
}
