package folder

import "golang.org/x/sys/windows"

// freeBytes returns the room for this user on a folder's disk, if that is known.
func freeBytes(folder string) (free float64, known bool) {
	var available uint64
	name, err := windows.UTF16PtrFromString(folder)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &available, nil, nil)
	}
	return float64(available), err == nil
}
