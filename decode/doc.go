// Package decode turns captures into events. It needs neither root nor the job's files, and runs
// on any operating system.
package decode
