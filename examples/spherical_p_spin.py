"""Does the cavity method on instances give the replica solution of the spherical 3-spin model?"""

import sys

from factorgraph.studies.papers import STUDIES

for name in "p-spin-instances", "p-spin":
    print(
        STUDIES[name].save(f"figures/{name}", full="--quick" not in sys.argv).round(5).to_string(max_rows=12)
    )
    print(f"The picture is figures/{name}.png")
