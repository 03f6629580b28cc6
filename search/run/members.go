package run

import (
	"cmp"
	"io"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// MembersFile is the name of the vectors of a front or an archive.
const MembersFile = folder.MembersFile

// saveMembers writes a result's front or archive. With none, it removes an earlier one, which would be out of date.
func (s *searching) saveMembers(result search.Result) error {
	members := result.Members
	if members == nil {
		return cmp.Or(s.store.Remove(folder.MembersFile), s.store.Remove(folder.MemberTableFile))
	}
	s.members = folder.MemberTable{Names: append([]string{"loss"}, result.MetricNames...)}
	for _, m := range members {
		s.members.Values = append(append(s.members.Values, m.Loss), m.Metrics...)
	}
	err := s.store.Save(folder.MembersFile, func(w io.Writer) error {
		if result.Best64 != nil {
			return writeRows(w, members, func(m search.Member) []float64 { return m.Vector64 })
		}
		return writeRows(w, members, func(m search.Member) []float32 { return m.Vector })
	})
	return cmp.Or(err, s.store.Save(folder.MemberTableFile, s.members.Write))
}

func writeRows[T float32 | float64](w io.Writer, members []search.Member, row func(search.Member) []T) error {
	err := array.WriteHeader[T](w, []int{len(members), len(row(members[0]))})
	for _, m := range members {
		if err == nil {
			err = array.WriteData(w, row(m))
		}
	}
	return err
}

// memberPlots lists the picture of a front or an archive.
func (s *searching) memberPlots(h Hooks) []plot {
	c := s.request.Search
	if s.members.Values == nil {
		h.Front, h.Archive = nil, nil
	}
	switch {
	case c.Objectives != nil:
		return []plot{plotOf(folder.FrontFile, h.Front, func() Front { return Front{c.Objectives, s.members.Columns()} })}
	case c.Descriptors != nil:
		return []plot{plotOf(folder.ArchiveFile, h.Archive, func() Archive { return Archive{c.Descriptors, c.Cells, s.members.Columns()} })}
	}
	return nil
}

// HasMembers reports whether the run has a front or an archive.
func (f *Folder) HasMembers() bool { return f.dir.Holds(folder.MembersFile) }

// Metrics returns "loss" and the names of a search's metrics, and their values for one member after another.
// If the run has no front or archive, those are the best vector's alone.
func (f *Folder) Metrics() (names []string, values []float64, err error) {
	if f.HasMembers() {
		table, err := f.dir.ReadMemberTable()
		return table.Names, table.Values, err
	}
	var s Summary
	err = f.dir.LoadJSON(folder.SummaryFile, &s)
	names, values = []string{"loss"}, []float64{float64(s.Loss)}
	for _, name := range slices.Sorted(maps.Keys(s.Metrics)) {
		names, values = append(names, name), append(values, float64(s.Metrics[name]))
	}
	return names, values, err
}
