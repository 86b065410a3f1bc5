"""Where can the planted signal be recovered, and does belief propagation get there? Figures 2 and 3."""

import sys

from factorgraph.studies.papers import STUDIES

for name in "figure-2", "figure-3":
    print(
        STUDIES[name].save(f"figures/{name}", full="--quick" not in sys.argv).round(5).to_string(max_rows=12)
    )
    print(f"The picture is figures/{name}.png")
