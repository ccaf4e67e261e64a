/** What a card's buttons do to the notebook. */
import { Cell } from '@jupyterlab/cells';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { Widget } from '@lumino/widgets';

import { ask, evaluate } from './bridge';
import { confirm } from './dialogs';
import { element } from './dom';

const USES_TENSORFLOW = /^\s*(import\s[^#\n]*|from\s+)\b(tensorflow|keras|tf_keras)/m;

/** Returns what to tell the user, if the card is still there afterwards. */
export async function applyFix(panel: NotebookPanel, cell: Cell, id: string, value: string): Promise<string> {
  const { title, restart } = await ask(panel, 'preview', id, value);
  if (!restart) {
    return (await ask(panel, 'fix', id, value)).message ?? '';
  }
  await restartAndRun(panel, cell, title ?? id, () => ask(panel, 'fix', id, value));
  return '';
}

/** Nothing is changed, `before` included, unless the user confirms. */
export async function restartAndRun(
  panel: NotebookPanel,
  last: Cell,
  title: string,
  before?: () => Promise<unknown>
): Promise<void> {
  const notebook = panel.content;
  const cells = notebook.widgets.slice(0, notebook.widgets.indexOf(last) + 1).filter(cell => cell.model.type === 'code');
  const { losses = [] } = await ask(panel, 'losses');
  const runs = cells.length === 1 ? 'this cell' : `the ${cells.length} code cells up to this one`;
  const body = element(
    'div',
    'gpucheck-dialog',
    element('p', '', `This restarts the kernel and runs ${runs} again. All variables are lost.`),
    ...(losses.length ? [element('p', '', 'The large ones:')] : []),
    element('ul', '', ...losses.map(loss => element('li', '', loss)))
  );
  if (await confirm(title, new Widget({ node: body }), 'Restart and re-run')) {
    await before?.();
    await panel.sessionContext.restartKernel();
    void NotebookActions.runCells(notebook, cells, panel.sessionContext);
  }
}

export async function keepFix(panel: NotebookPanel, id: string): Promise<string> {
  const { code = '' } = await ask(panel, 'code', id);
  const sources = panel.content.widgets.map(cell => (cell.model.type === 'code' ? cell.model.sharedModel.source : ''));
  if (sources.includes(code)) {
    return 'The notebook has that code already.';
  }
  const firstUse = sources.findIndex(source => USES_TENSORFLOW.test(source));
  panel.model?.sharedModel.insertCell(Math.max(firstUse, 0), { cell_type: 'code', source: code, metadata: {} });
  return 'The code is now in a cell of its own, above the first use of TensorFlow.';
}

/** In a cell, so that the result stays with the notebook and its buttons work as on any card. */
export async function checkGpu(panel: NotebookPanel): Promise<void> {
  const magic = await evaluate(panel, 'get_ipython().find_line_magic("gpucheck") is not None');
  const notebook = panel.content;
  if (notebook.activeCell?.model.type !== 'code' || notebook.activeCell.model.sharedModel.source) {
    NotebookActions.insertBelow(notebook);
    NotebookActions.changeCellType(notebook, 'code');
  }
  const load = magic['text/plain'] === 'True' ? '' : '%load_ext jupyter_gpucheck\n';
  notebook.activeCell?.model.sharedModel.setSource(`${load}%gpucheck`);
  await NotebookActions.run(notebook, panel.sessionContext);
}
