// Package tabular reads a data set from CSV, TSV and their kin, as people save them.
//
// [Load] finds the separator, the decimal mark and the header by
// itself. Where a file can be read in two ways it returns an error, which names
// the line, the value and the fix. Errors count lines and columns from 1, and
// one that names a field of [Options] is a [dataset.OptionError].
//
// Inputs of text become one-hot, dates become days, and True and False become 1 and 0. To
// standardize them, [Read] the table, and pass the scaling to [Table.Set].
// [FromFrame] does the same for columns that are in memory.
//
// Load also returns a [Schema]. Pass that as [Options.Like] for test data, so
// that its columns and classes are numbered as in training.
package tabular
