"""Choose the figure or the page for a view."""

from __future__ import annotations

from fracpool_cli.render.figures.evidence import evidence_scene
from fracpool_cli.render.figures.grids import grids_scene
from fracpool_cli.render.figures.overlay import overlay_scene
from fracpool_cli.render.figures.weldon import weldon_scene
from fracpool_cli.render.scene import Scene
from fracpool_cli.render.views import GridView, PoolView, View


def scene_of(view: View) -> Scene:
    """Draw the still picture that suits a view."""
    if isinstance(view, PoolView):
        return overlay_scene(view)
    if isinstance(view, GridView):
        return grids_scene(view)
    if view.photo is not None or len(view.top) > 1:
        return evidence_scene(view)
    return weldon_scene(view)


def page_of(view: View) -> bytes:
    """Make the HTML page that suits a view."""
    from fracpool_cli.render.html.pooling import grid_page, pool_page
    from fracpool_cli.render.html.weldon import weldon_page

    if isinstance(view, PoolView):
        return pool_page(view)
    return grid_page(view) if isinstance(view, GridView) else weldon_page(view)
