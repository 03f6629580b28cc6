package cli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
)

// A preparation is how files became samples. A run keeps it, since its vectors are of no use on data prepared otherwise.
type preparation struct {
	Table        *tabular.Schema  `json:"table,omitzero"`
	Header       tabular.Header   `json:"header,omitzero"`
	Decimal      tabular.Decimal  `json:"decimal,omitzero"`
	ChannelsLast []int            `json:"channels_last,omitzero"` // the shape of a sample in its file
	Holdout      holdout          `json:"holdout,omitzero"`
	Scaling      *dataset.Scaling `json:"standardize,omitzero"`
}

type holdout struct {
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
}

// standardize passes on a nil set.
func (p preparation) standardize(data *dataset.Set) (*dataset.Set, error) {
	if p.Scaling == nil || data == nil {
		return data, nil
	}
	return data.Standardize(*p.Scaling)
}

// An earlierRun lends its preparation to another command. The zero value is no run.
type earlierRun struct {
	folder   *runFolder // not locked, and only read
	settings runSettings
}

// earlierRun returns the run that --run names, or else the one whose folder holds params.
func (f inputFlags) earlierRun(params string) (earlierRun, error) {
	folder := &runFolder{path: f.FromRun}
	switch {
	case f.FromRun == "none", f.FromRun == "" && (params == "" || params == "-"):
		return earlierRun{}, nil
	case f.FromRun == "":
		if folder.path = filepath.Dir(params); !folder.holdsRun() {
			if folder.path = filepath.Dir(absolute(params)); !folder.holdsRun() { // through a link
				return earlierRun{}, nil
			}
		}
	case !folder.holds(settingsFile):
		return earlierRun{}, fmt.Errorf("%s: has no %s; expected a run folder", folder.path, settingsFile)
	}
	settings, err := folder.loadSettings()
	return earlierRun{folder, settings}, err
}

// holdsRun tells a run's settings, even damaged ones, from another program's file of that name.
func (r *runFolder) holdsRun() bool {
	var mark struct {
		ModelHash string `json:"model_hash"`
	}
	return r.holds(settingsFile) && (r.holds(lockFile) || r.loadJSON(settingsFile, &mark) == nil && mark.ModelHash != "")
}

// newPreparation takes over what the run's vectors depend on, and leaves what only described its files.
func (f inputFlags) newPreparation(earlier earlierRun) preparation {
	p := earlier.settings.Preparation
	return preparation{Table: p.Table, ChannelsLast: p.ChannelsLast, Scaling: p.Scaling, Header: f.Header, Decimal: f.Decimal}
}

// announce says what the run has lent to used, since no flag may have asked for it.
func (r earlierRun) announce(con *console, used preparation) {
	var parts []string
	p := r.settings.Preparation
	if p.Table != nil && used.Table != p.Table { // Reading a table replaces the schema.
		if parts = append(parts, "columns"); p.Table.Classes != nil {
			parts = append(parts, "classes")
		}
	}
	if p.ChannelsLast != nil && used.ChannelsLast != nil {
		parts = append(parts, "channel order")
	}
	if p.Scaling != nil {
		parts = append(parts, "standardization")
	}
	if parts != nil {
		con.note("taking from the run %s: %s", r.folder.path, strings.Join(parts, ", "))
	}
}
