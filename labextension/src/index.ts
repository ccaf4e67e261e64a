import { JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { IStatusBar } from '@jupyterlab/statusbar';

import { checkGpu } from './actions';
import { addControls } from './controls';
import { watchForDeaths } from './deaths';
import { Gpus } from './gpus';
import { gpuPanel, statusItem } from './views';

function activate(
  app: JupyterFrontEnd,
  notebooks: INotebookTracker,
  palette: ICommandPalette | null,
  statusBar: IStatusBar | null
): void {
  const gpus = new Gpus(app.serviceManager);
  const equip = (notebook: NotebookPanel) => {
    addControls(notebook, gpus);
    watchForDeaths(notebook);
  };
  notebooks.forEach(equip);
  notebooks.widgetAdded.connect((_, notebook) => equip(notebook));

  // It joins the side bar only when asked for, so a machine without a GPU shows nothing.
  const panel = gpuPanel(gpus);
  const openPanel = () => {
    if (!panel.parent) {
      app.shell.add(panel, 'right');
    }
    app.shell.activateById(panel.id);
  };
  statusBar?.registerStatusItem('jupyter-gpucheck:status', { item: statusItem(gpus, openPanel), align: 'left', rank: 900 });

  app.commands.addCommand('gpucheck:panel', { label: 'Show GPU Memory', execute: openPanel });
  app.commands.addCommand('gpucheck:check', {
    label: 'Check GPU',
    execute: () => (notebooks.currentWidget ? checkGpu(notebooks.currentWidget) : openPanel())
  });
  for (const command of ['gpucheck:check', 'gpucheck:panel']) {
    palette?.addItem({ command, category: 'GPU' });
  }
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-gpucheck:plugin',
  description: "gpucheck's buttons, crash cards and GPU panel",
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, IStatusBar],
  activate
};

export default plugin;
