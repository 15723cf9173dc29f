//go:build linux

package rocm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gtrace/gtrace/internal/testbed"
)

// Sysfs returns a folder that stands for /sys, with KFD's topology: node 0 is the CPU, and the GPUs
// follow. Its "kernel" and "fs" are the real ones.
func Sysfs() (string, error) {
	files := topology()
	return testbed.Cached("rocm-sysfs", fmt.Sprint(files), func(dir string) error {
		for name, content := range files {
			path := filepath.Join(dir, "devices/virtual/kfd/kfd/topology", name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
				return err
			}
		}
		return errors.Join(os.Symlink("/sys/kernel", filepath.Join(dir, "kernel")), os.Symlink("/sys/fs", filepath.Join(dir, "fs")))
	})
}

// Bits 12 and 13 of the capability give the doorbell's type, which is 2 since gfx9.
const gpuProperties = `cpu_cores_count=0 simd_count=416 mem_banks_count=1 caches_count=1 io_links_count=1
	cpu_core_id_base=0 max_waves_per_simd=8 lds_size_in_kb=64 num_gws=64 wave_front_size=64 array_count=8
	simd_arrays_per_engine=1 cu_per_simd_array=14 simd_per_cu=4 max_slots_scratch_cu=32 gfx_target_version=90010
	vendor_id=4098 device_id=29711 hive_id=0 num_sdma_engines=2 num_sdma_xgmi_engines=0 num_sdma_queues_per_engine=8
	num_cp_queues=24 max_engine_clk_fcompute=1700 local_mem_size=0 fw_version=78 capability=8832 sdma_fw_version=8
	num_xcc=1`

// topologyFiles holds contents by path.
type topologyFiles map[string]string

func topology() topologyFiles {
	files := topologyFiles{"generation_id": "1\n", "system_properties": properties("platform_oem=0 platform_id=0 platform_rev=0")}
	files.add(0, "gpu_id", "0")
	files.add(0, "properties", `cpu_cores_count=%d simd_count=0 mem_banks_count=1 caches_count=0 io_links_count=%d
		p2p_links_count=0 cpu_core_id_base=0 simd_id_base=0 vendor_id=0 device_id=0 location_id=0 domain=0
		drm_render_minor=0 max_engine_clk_ccompute=2000`, runtime.NumCPU(), len(GPUs))
	files.add(0, "mem_banks/0/properties", "heap_type=0 size_in_bytes=%d flags=0 width=64 mem_clk_max=3200", 8<<30)
	for index, gpu := range GPUs {
		files.addGPU(index, gpu)
	}
	return files
}

func (f topologyFiles) addGPU(index int, gpu GPU) {
	const pcieLink = "type=2 node_from=%d node_to=%d weight=%d flags=%d"
	node, firstSIMD := index+1, 0x80001000+index<<12
	f.add(node, "gpu_id", "%d", gpu.ID)
	f.add(node, "properties", gpuProperties+" p2p_links_count=%d simd_id_base=%d location_id=%d domain=%d drm_render_minor=%d unique_id=%d",
		len(GPUs)-1, firstSIMD, gpu.bus<<8, gpu.domain, 128+index, node)
	f.add(node, "mem_banks/0/properties", "heap_type=1 size_in_bytes=%d flags=0 width=4096 mem_clk_max=1600", 16<<30)
	f.add(node, "caches/0/properties", "processor_id_low=%d level=1 size=16 cache_line_size=64 type=9", firstSIMD)
	f.add(0, fmt.Sprintf("io_links/%d/properties", index), pcieLink, 0, node, 20, 3)
	f.add(node, "io_links/0/properties", pcieLink, node, 0, 20, 1)
	for link := range len(GPUs) - 1 {
		peer := 1 + (node+link)%len(GPUs)
		f.add(node, fmt.Sprintf("p2p_links/%d/properties", link), pcieLink, node, peer, 40, 3)
	}
}

func (f topologyFiles) add(node int, name, format string, values ...any) {
	f[fmt.Sprintf("nodes/%d/%s", node, name)] = properties(fmt.Sprintf(format, values...))
}

// properties turns KEY=VALUE words into sysfs's lines of "KEY VALUE".
func properties(words string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(words), "\n"), "=", " ") + "\n"
}
