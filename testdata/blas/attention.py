"""Runs PyTorch's own flash attention with known shapes, and writes down each pass."""

import os
from pathlib import Path

import gate
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

passes: list[str] = []


def attend(
    batch: int, queries: int, keys: int, heads: int, key_heads: int, size: int, dtype: torch.dtype, causal: bool = False
) -> None:
    def tensor(length: int, count: int) -> torch.Tensor:
        return torch.empty(batch, count, length, size, device="cuda", dtype=dtype, requires_grad=True)

    q, k, v = tensor(queries, heads), tensor(keys, key_heads), tensor(keys, key_heads)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        out = scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=heads != key_heads)
    out.backward(torch.empty_like(out))
    shape = f"{str(dtype).removeprefix('torch.')} {batch}x{queries}x{keys} {heads}x{size}"
    passes.extend([f"forward {shape}", f"backward {shape}"])


def attend_to_packed_sequences() -> None:
    q = torch.empty(500, 6, 64, device="cuda", dtype=torch.float16)
    offsets = torch.tensor([0, 100, 300, 500], device="cuda", dtype=torch.int32)
    torch.ops.aten._flash_attention_forward(q, q, q, offsets, offsets, 200, 200, 0.0, False, False)
    passes.append("forward float16 3x200x200 6x64 at most")


def main() -> None:
    torch.empty(1, device="cuda")
    with gate.traced():
        attend(16, 384, 200, 12, 12, 64, torch.float16)
        attend(5, 1000, 1000, 32, 8, 128, torch.bfloat16, causal=True)
        attend(9, 130, 77, 20, 20, 40, torch.bfloat16)
        attend(7, 512, 300, 10, 5, 200, torch.float16)
        # So few queries that the keys are shared out among blocks.
        attend(1, 8, 8192, 2, 2, 96, torch.float16)
        attend(3, 8, 4096, 2, 2, 32, torch.bfloat16)
        attend_to_packed_sequences()
    (Path(os.environ["SIM_DIR"]) / "passes.txt").write_text("\n".join(passes))


if __name__ == "__main__":
    main()
