"""The names of the things in a model's folder. docs/reference/storage.md says what they hold.

model.zarr/
    zarr.json                   The manifest, which names the finished stages.
    spare/zarr.json             A copy of the manifest.
    <stage>-<fingerprint>/      A stage: its arrays, its inventory, and its record in zarr.json.
    tokens/<fingerprint>/       The cached tokens of one partition of the corpus.
    releases/<number>/          In a collection, each release's manifest and exports.
    scratch/                    What only an unfinished stage needs.
    lock/<number>               The lease of the run that is writing.
"""

import re

# The storage format that this version writes. `upgrade.py` opens the earlier ones.
FORMAT_VERSION = 2

# The object in which Zarr describes a node, which is a group or an array.
METADATA = "zarr.json"
# The attribute of the root group that holds the manifest.
MANIFEST = "distembed"

# The folders of the listing above.
SPARE = "spare"
STAGE_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{20}")
TOKEN_CACHE = "tokens"
RELEASES = "releases"
SCRATCH = "scratch"
LOCKS = "lock"

# The array in each stage that lists the stage's objects.
INVENTORY = "inventory"
