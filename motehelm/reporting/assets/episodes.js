// The episode selector and the action list of a control replay.
//
// buildClip(episode) returns a clip for player.loadClip. The current action is appended to its captions.

function initEpisodeControls(episodes, player, buildClip) {
  const actionList = createElement("div", { className: "action-list" });

  function highlightAction(actionIndex) {
    const button = actionList.children[actionIndex];
    if (button.ariaCurrent) return;
    actionList.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "step");
    actionList.scrollLeft = button.offsetLeft - (actionList.clientWidth - button.offsetWidth) / 2;
  }

  function loadEpisode(episode) {
    const findEndFrame = (actionIndex) => episode.actionIndices.lastIndexOf(actionIndex);
    actionList.replaceChildren(
      ...episode.actions.map(({ label, outcome, isOnTarget }, actionIndex) =>
        createElement(
          "button",
          { className: isOnTarget ? "on-target" : "", onclick: () => player.seek(findEndFrame(actionIndex)) },
          `${actionIndex + 1}. ${label}\n→ ${outcome}`,
        ),
      ),
    );
    const clip = buildClip(episode);
    player.loadClip({
      ...clip,
      frameCount: episode.actionIndices.length,
      drawFrame(context, frame, width) {
        const caption = clip.drawFrame(context, frame, width);
        const actionIndex = episode.actionIndices[frame];
        const { label, outcome } = episode.actions[actionIndex];
        highlightAction(actionIndex);
        const progress = frame === findEndFrame(actionIndex) ? ` → ${outcome}` : ", in progress";
        return `${caption} · action ${actionIndex + 1}: ${label}${progress}`;
      },
    });
  }

  const options = episodes.map(({ title }) => createElement("option", {}, title));
  const episodeSelect = createElement("select", { ariaLabel: "Episode" }, ...options);
  episodeSelect.onchange = () => loadEpisode(episodes[episodeSelect.selectedIndex]);
  player.toolbar.append(episodeSelect, actionList);
  loadEpisode(episodes[0]);
}
