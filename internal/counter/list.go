package counter

import (
	"io"
	"math"
	"strings"

	"github.com/gtrace/gtrace/internal/page"
	"github.com/gtrace/gtrace/internal/text"
)

// WriteList writes a table of the GPUs, and one of the virtual ones. No id is ever cut.
func WriteList(w io.Writer, gpus []GPU) error {
	p := page.Page{Width: math.MaxInt32}
	var physical, virtual [][]string
	for _, gpu := range gpus {
		model := gpu.Model
		if !strings.HasPrefix(model, gpu.Vendor) {
			model = text.Join(" ", gpu.Vendor, model)
		}
		physical = append(physical, []string{gpu.Address, gpu.Driver, model})
		for _, v := range gpu.Virtual {
			virtual = append(virtual, []string{v.ID, gpu.Address, v.Kind, v.Type, v.Alias})
		}
	}
	p.Table([]page.Column{page.Left("GPU"), page.Left("driver"), page.Left("model")}, physical)
	p.Table([]page.Column{page.Left("vGPU id"), page.Left("on GPU"), page.Left("kind"), page.Left("type"), page.Left("also known as")}, virtual)
	switch p.Separate(); {
	case physical == nil:
		p.Paragraph("This machine has no GPU of NVIDIA, AMD or Intel.")
	case virtual == nil:
		p.Paragraph("There are no virtual GPUs. For counters, add --vgpu global, or --vgpu all for each process's too.")
	default:
		p.Paragraph("For counters, add --vgpu ID, --vgpu global or --vgpu all.")
	}
	return p.Print(w)
}
