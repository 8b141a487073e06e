"""`--help` with its options in groups, the common ones first."""

from __future__ import annotations

import click

GROUPS = {
    "Common": "--output-size --ratio --fit --seed -k --output --format --mask --overlay --view "
    "--table --their-mask --compare --sum",
    "Comparison": "--rtol --atol --their-key --their-mask-key",
    "Grid": "--kernel-size --overlap --scheme --random-u --layers --variants --seed-per-file "
    "--save-grid --load-grid",
    "Like a framework": "--like --skip --global-seed",
    "Values": "--reduce --nodata --nan-policy --rank-by",
    "Class masks": "--labels --labels-from --label-name --priority",
    "Weldon": "--weldon-k --k-low --score --alpha --pad-short --channels --coords --wide",
    "Reading": "--layout --axes --key --no-orient --shape --dtype --bfloat16 --max-pixels",
    "Writing and pictures": "--name --stretch --picture-format --zoom --range",
    "Many files": "--jobs --include --exclude --files-from --root --resume --dry-run --scheduler",
    "Reporting": "--json --quiet --version --help",
}


class Grouped(click.Command):
    @classmethod
    def of(cls, plain: click.Command) -> Grouped:
        return cls(
            plain.name, None, plain.callback, plain.params, plain.help, None, plain.short_help
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        rows = {option: row for option in options if (row := option.get_help_record(ctx))}
        for title, flags in GROUPS.items():
            found = (option for flag in flags.split() for option in options if flag in option.opts)
            if shown := [rows.pop(option) for option in found if option in rows]:
                with formatter.section(title):
                    formatter.write_dl(shown, col_max=24)
        assert not rows, f"{[option.name for option in rows]} are in no group"
