"""`covary network`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from covary.cli.arguments import Names, as_top
from covary.cli.progress import pair_progress
from covary.cli.reading import File, Input, load
from covary.cli.showing import format_frame, say_omissions
from covary.cli.terminal import printable, say
from covary.data.errors import DataError
from covary.io import graphml
from covary.io.write import check_output, write_frame
from covary.screening.network import rank_links


def network(
    file: File,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    regulators: tuple[str, ...] = (),
    given: tuple[str, ...] = (),
    fdr: float = 1.0,
    top: str = "100000",
    show: int = 15,
    workers: int | None = None,
    options: Input | None = None,
) -> None:
    """Rank the links between variables, most direct first.

    Args:
        file: The table; `-` is standard input.
        output: Write the links to this .graphml, .tsv, .csv, .parquet or .xlsx file; `-` is standard output.
        regulators: Rank only links from these: names, a pattern, or a file that lists them.
        given: Covariates to hold fixed, besides the depth of sequencing data; `none` leaves out depth.
        fdr: Keep only links whose pair is dependent at this false discovery rate.
        top: How many links to keep, or `all`.
        show: How many links to print.
        workers: How many threads to use; by default one for each core.
    """
    if not 0 < fdr <= 1:
        raise DataError(f"--fdr {fdr:g} is not valid; give a rate above 0 and at most 1, such as 0.05.")
    most = as_top(top)
    as_graph = output is not None and output.suffix.lower() == graphml.SUFFIX
    if output is not None:
        check_output(output, [graphml.SUFFIX] if as_graph else None)
    sources, fixed = Names(regulators), Names(given)
    table = load(file, options, names=sources.possible, covariates=fixed.possible, outputs=[output])
    found = sources.present(table, "regulators")
    with pair_progress() as progress:
        links, screened = rank_links(table, found, fixed.keys(table.all_names), workers, progress)
    ranked, links = len(links), links[links["qvalue"] <= fdr].iloc[:most]
    # The file comes first, so that a closed pipe cannot lose it.
    if output is not None:
        (graphml.write_graphml if as_graph else write_frame)(links, output)
    say_omissions(screened, len(table.notes))
    summary = f"Ranked {ranked:,} links, most direct first{screened.given and ', given '}{screened.given}."
    if str(output) == "-":
        say(summary)
        return
    print(printable(summary))
    if not (links["qvalue"] <= 0.05).any():
        print(
            "None of these pairs is dependent at a false discovery rate of 5%, so the ranking may be chance."
        )
    if show > 0 and len(links):
        print(f"\n{format_frame(links.head(show))}")
    if output is not None:
        say(f"Wrote {len(links):,} links to {output}.")
