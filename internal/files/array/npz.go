package array

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// A .npz file is a zip archive with a member KEY.npy for each array.

const zipMagic = "PK\x03\x04"

var keyedPath = regexp.MustCompile(`(?is)^(.*?\.npz):(.+)$`)

// splitKey splits FILE.npz:KEY, unless a file has that whole name.
func splitKey(path string) (file, key string) {
	if parts := keyedPath.FindStringSubmatch(path); parts != nil {
		if _, err := os.Lstat(path); err != nil {
			return parts[1], parts[2]
		}
	}
	return path, ""
}

// withMember calls read on the array that key names if r is an archive, and else on r.
func withMember(r io.Reader, key string, read func(io.Reader) error) error {
	var magic [len(zipMagic)]byte
	file, seekable := r.(*io.SectionReader)
	if seekable {
		_, _ = file.ReadAt(magic[:], 0) // read meets any error again.
	}
	switch {
	case string(magic[:]) != zipMagic && key != "":
		return errors.New("is no zip archive; expected a file that numpy.savez wrote")
	case string(magic[:]) != zipMagic:
		return read(r)
	}
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return fmt.Errorf("is truncated or damaged (%w); copy or download the file again", err)
	}
	var keys []string
	var chosen []*zip.File
	for _, member := range archive.File {
		if name, ok := strings.CutSuffix(member.Name, ".npy"); ok {
			keys = append(keys, name)
			if key == "" || key == name {
				chosen = append(chosen, member)
			}
		}
	}
	switch {
	case len(keys) == 0:
		return foreignError(magic[:], false)
	case len(chosen) == 0:
		return fmt.Errorf("has no array %.40q; expected one of %s", key, List(keys))
	case len(chosen) > 1 && key == "":
		return fmt.Errorf("holds the arrays %s; name one, as in FILE.npz:KEY", List(keys))
	case len(chosen) > 1:
		return fmt.Errorf("holds %d arrays named %.40q; expected one", len(chosen), key)
	}
	// The sizes in an archive's directory can be wrong, so a member is trusted no more than a pipe.
	content, err := chosen[0].Open()
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // Nothing was written.
	return read(content)
}

// List spells names from a user's file for a message, on one short line.
func List(names []string) string {
	const most = 12
	quoted := make([]string, min(len(names), most))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%.40q", names[i])
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}
