"""Writes the files in this folder with NumPy, the format's reference."""

import pathlib

import numpy as np

FOLDER = pathlib.Path(__file__).parent


def main() -> None:
    # Every ramp-*.npy is the same array of shape (2, 3, 4).
    ramp = np.arange(24).reshape(2, 3, 4)
    for code in ("u1", "i1", "u2", "i4", "i8", "f2", "f4", "f8"):
        np.save(FOLDER / f"ramp-{code}.npy", ramp.astype(code))
    np.save(FOLDER / "ramp-big-endian.npy", ramp.astype(">f8"))
    np.save(FOLDER / "ramp-fortran.npy", np.asfortranarray(ramp, "f4"))
    for major in (2, 3):
        with open(FOLDER / f"ramp-version-{major}.npy", "wb") as file:
            np.lib.format.write_array(file, ramp.astype("f4"), (major, 0))

    np.save(FOLDER / "bool.npy", np.array([True, False, True]))
    np.save(FOLDER / "scalar.npy", np.float64(0.1))
    np.save(FOLDER / "vector.npy", np.array([0.1, -2.5, 1e300]))

    np.save(FOLDER / "complex.npy", np.array([1j]))
    np.save(FOLDER / "strings.npy", np.array(["cat", "dog"]))
    np.save(FOLDER / "objects.npy", np.array([[1], [2, 3]], dtype=object))
    np.save(FOLDER / "structured.npy", np.zeros(2, [("a", "f4"), ("b", "i4")]))
    np.savez(FOLDER / "archive.npz", x=np.zeros(1))


if __name__ == "__main__":
    main()
