import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, WidgetTracker } from '@jupyterlab/apputils';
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
  statusBar: IStatusBar | null,
  restorer: ILayoutRestorer | null
): void {
  const isRunning = (notebook: NotebookPanel) => notebook.sessionContext.kernelDisplayStatus === 'busy';
  const gpus: Gpus = new Gpus(app.serviceManager, () => panel.isVisible || !!notebooks.find(isRunning));
  // It joins the side bar only when asked for, so a machine without a GPU shows nothing.
  const panel = gpuPanel(gpus);
  const equip = (notebook: NotebookPanel) => {
    addControls(notebook, gpus);
    watchForDeaths(notebook);
    notebook.sessionContext.statusChanged.connect(() => gpus.invalidate());
  };
  notebooks.forEach(equip);
  notebooks.widgetAdded.connect((_, notebook) => equip(notebook));

  const opened = new WidgetTracker({ namespace: 'gpucheck' });
  const addPanel = async () => {
    if (!panel.parent) {
      app.shell.add(panel, 'right');
      await opened.add(panel);
    }
  };
  const openPanel = () => addPanel().then(() => app.shell.activateById(panel.id));
  app.commands.addCommand('gpucheck:restore-panel', { execute: addPanel });
  void restorer?.restore(opened, { command: 'gpucheck:restore-panel', name: () => 'panel' });
  statusBar?.registerStatusItem('jupyter-gpucheck:status', { item: statusItem(gpus, () => void openPanel()), align: 'left', rank: 900 });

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
  optional: [ICommandPalette, IStatusBar, ILayoutRestorer],
  activate
};

export default plugin;
