"""Runs a blob's encoder and tables over batches."""

from typing import Any

import numpy as np


class Classifier:
    def __init__(self, fixed: Any) -> None:
        self.fixed = fixed

    def encode(self, rows: Any) -> Any:
        m, e = self.fixed, self.fixed.encoder
        with np.errstate(all="ignore"):
            x = (rows if rows.shape[1] == len(e) else rows[:, m.columns]).astype(np.float32)
            if not np.isfinite(x).all() or (m.non_negative and (x < 0).any()):
                return None
            codes = np.empty(x.shape, np.uint16)
            for i, (kind, k, s) in enumerate(zip(e.kinds, e.knots, e.scales, strict=True)):
                j = np.searchsorted(k[1:16], x[:, i], "right") if kind == 2 else 0
                p = np.nan_to_num((x[:, i] - k[j]) * s[j]) if kind else x[:, i]
                c = 4096 * j + np.floor(256 * np.clip(p, 0, 16 if kind == 2 else 256))
                codes[:, i] = 65280 * (x[:, i] >= k[16]) if kind == 3 else np.minimum(c, 65535)
        return codes if m.layout == "wide" else (codes >> 8).astype(np.uint8)

    def scores(self, codes: Any, out: Any) -> Any:
        m = self.fixed
        w = 65536 // (m.tables.shape[2] - 1) if m.layout == "wide" else 16
        result = np.empty((len(codes), len(m.bias)), np.int32)
        for a in range(0, len(codes), 256):
            h, low = np.divmod(codes[a : a + 256].astype(np.int32), w)
            h += np.arange(codes.shape[1]) * m.tables.shape[2]
            for o, t in enumerate(m.tables.reshape(len(m.bias), -1)):
                term = t[h] if m.layout == "const16" else t[h] * (w - low) + t[h + 1] * low
                term = (term + w // 2) // w if m.layout == "wide" else term
                result[a : a + 256, o] = term.sum(1) + m.bias[o]
        if out is None:
            return result[:, 0] if len(m.bias) == 1 else result
        out[...] = result.reshape(out.shape)
        return out

    def score_rows(self, rows: Any) -> Any:
        codes = self.encode(rows)
        return None if codes is None else self.scores(codes, None)
