"""A transformer's launches: 25 in a step, of which 6 are tensor and 3 are data parallel all-reduces."""

import groups
from native import gpu
from plan import fault, strikes

_LAYERS = 3


class Model:
    def __init__(self) -> None:
        self.tp, self.dp = groups.tensor_parallel(), groups.data_parallel()
        self.compute, self.side = gpu.new_stream(), gpu.new_stream()
        self.gradients_ready, self.gradients_reduced = gpu.new_event(), gpu.new_event()

    def forward(self, step: int) -> None:
        for layer in range(_LAYERS):
            extra = fault.delay_us if layer == 1 and strikes("kernel", step) else 0
            gpu.launch(b"norm", 300, self.compute)
            gpu.launch(b"attention", 1000 + extra, self.compute)  # planted: kernel
            if layer == 1 and strikes("migration", step):
                gpu.fault_in_next_kernel()
            gpu.launch(b"gemm", 1200, self.compute)  # planted: migration
            self.tp.all_reduce(step, self.compute)

    def backward(self, step: int) -> None:
        for _ in range(_LAYERS):
            gpu.launch(b"gemm_backward", 1500, self.compute)
            gpu.launch(b"attention_backward", 1300, self.compute)
            self.tp.all_reduce(step, self.compute)
            gpu.record_event(self.gradients_ready, self.compute)
            gpu.wait_event(self.side, self.gradients_ready)
            self.dp.all_reduce(step, self.side)
        gpu.record_event(self.gradients_reduced, self.side)
        gpu.wait_event(self.compute, self.gradients_reduced)

    def optimize(self) -> None:
        gpu.launch(b"adam", 1000, self.compute)

    def destroy(self) -> None:
        self.tp.destroy()
        self.dp.destroy()
