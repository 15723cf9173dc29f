// Runs in the tab before Perfetto's UI does, and offers the steps that page.go takes.
'use strict';
localStorage.cookieAck = true;

window.driver = {
  // Resolves once tracks are on show and the UI has had nothing to load for a while.
  async idle() {
    for (let calmSince = Date.now(); Date.now() - calmSince < 700;) {
      await new Promise((wake) => setTimeout(wake, 50));
      const dialog = document.querySelector('.modal-dialog');
      if (dialog) throw new Error(`the UI shows a dialog: ${dialog.innerText.slice(0, 500)}`);
      const loaded = window.globals?.getCurrentEngine()?.ready &&
          document.querySelector('.track-shell, .track-group-panel');
      if (!loaded || document.querySelector('.progress-anim')) calmSince = Date.now();
    }
  },

  groups: () => Object.values(globals.state.trackGroups).map((group) => group.name),

  tidy(groupsToExpand) {
    globals.dispatch({type: 'setSidebar', args: {visible: false}});
    // The UI makes a group of its own for the trace's clocks.
    const groups = Object.values(globals.state.trackGroups).filter((g) => g.name !== 'Misc Global Tracks');
    for (const {key} of groups.slice(0, groupsToExpand || Infinity)) {
      globals.dispatch({type: 'toggleTrackGroupCollapsed', args: {groupKey: key}});
    }
  },

  zoom(from, to) {
    const {start, end} = globals.traceContext;
    globals.timeline.updateVisibleTime({start: start + BigInt(from), end: to ? start + BigInt(to) : end});
  },

  // Selects the first slice that meets an SQL condition and starts in view.
  async select(condition, showDetails) {
    const engine = globals.engines.get(globals.getCurrentEngine().id);
    const {start} = globals.timeline.visibleWindow.toTimeSpan();
    const found = await engine.query(
        `select id, track_id from slice where ts >= ${start} and (${condition}) order by ts limit 1`);
    if (found.numRows() === 0) throw new Error(`no slice in view has ${condition}`);
    const {id, track_id: track} = found.firstRow({id: 0, track_id: 0});
    const trackKey = globals.trackManager.trackKeyByTrackId.get(track);
    globals.setLegacySelection({kind: 'SLICE', id, trackKey, table: 'slice'});
    await this.idle();
    if (!showDetails) [...document.querySelectorAll('.handle button')].at(-1).click();
  },

  missingHeight() {
    const {scrollHeight, clientHeight} = document.querySelector('.scrolling-panel-container');
    return scrollHeight - clientHeight;
  },
};
