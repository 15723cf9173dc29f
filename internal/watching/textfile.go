//go:build linux

package watching

import (
	"bytes"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/gtrace/gtrace/internal/outfile"
)

func checkTextfile(path string) error {
	file, err := outfile.Create(path)
	if err == nil {
		file.Abort()
	}
	return err
}

// writeTextfile replaces the file whole. prometheus.WriteToTextfile would follow anyone's link as root.
func writeTextfile(path string, from prometheus.Gatherer) error {
	families, err := from.Gather()
	if err != nil {
		return fmt.Errorf("gather the metrics: %w", err)
	}
	var page bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			return fmt.Errorf("encode the metrics: %w", err)
		}
	}
	file, err := outfile.Create(path)
	if err != nil {
		return err
	}
	_, _ = file.Write(page.Bytes()) // Commit returns the failure
	return file.Commit()
}
