"""What happens to inference when the prior is a glass? Figures 4 to 7."""

import sys

from factorgraph.studies.papers import STUDIES

for name in "figure-4", "figure-5", "figure-6", "figure-7":
    print(
        STUDIES[name].save(f"figures/{name}", full="--quick" not in sys.argv).round(5).to_string(max_rows=12)
    )
    print(f"The picture is figures/{name}.png")
