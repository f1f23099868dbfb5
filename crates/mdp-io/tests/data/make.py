"""Writes the test files that come from numpy and pyarrow. Run it in this folder."""

import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

P = np.array([[[0.25, 0.75], [0, 1]], [[1, 0], [0.5, 0.5]]])
R = np.array([[1, 2], [-3, 4]])

np.savez("fortran-big-endian.npz", P=np.asfortranarray(P.astype(">f4")), R=np.asfortranarray(R.astype(">i2")))
np.savez_compressed("packed-half.npz", P=P.astype("f2"), R=np.repeat(R[:, :, None], 2, axis=2).astype("i1"), note="x")
np.savez("action-first.npz", P=np.full((3, 2, 2), 0.5), R=R)
np.savez("pickled.npz", P=P.astype(object), R=R)
np.savez("future.npz", mdp_format_version=999)
with zipfile.ZipFile("declares-too-much.npz", "w") as archive, archive.open("P.npy", "w") as array:
    np.lib.format.write_array_header_1_0(array, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 9, 10**6)})

states, actions, successors = np.nonzero(P)
for name, convert in {
    "integers": lambda codes: pa.array(codes, pa.uint8()),
    "dictionary": lambda codes: pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), ["a", "b", "unused"]),
    "strings": lambda codes: pa.array([f"s{code}" for code in codes], pa.large_string()),
}.items():
    table = pa.table(
        {
            "notes": [[1.5]] * len(states),
            "state": convert(states),
            "action": convert(actions),
            "next_state": convert(successors),
            "reward": R[states, actions],
            "weight": P[P > 0].astype("f4"),
        }
    )
    pq.write_table(table, f"{name}.parquet", row_group_size=4, compression="zstd" if name == "strings" else "snappy")
