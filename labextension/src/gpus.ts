/** The server's reading of the GPUs. */
import { Dialog, showDialog } from '@jupyterlab/apputils';
import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection, ServiceManager } from '@jupyterlab/services';
import { Poll } from '@lumino/polling';

export interface Holder {
  label: string;
  mb: number | null;
  own: boolean;
  kernel_id?: string;
  idle_seconds?: number | null; // null while it is busy
}

export interface Gpu {
  index: number;
  name: string;
  total_mb: number | null;
  used_mb: number | null;
  unattributed_mb: number;
  holders: Holder[];
}

const INTERVAL = 4000;
const INTERVAL_WITHOUT_GPU = 300_000;

export class Gpus {
  latest: Gpu[] = [];
  private readonly listeners: (() => void)[] = [];
  private readonly poll: Poll = new Poll({
    name: 'gpucheck:gpus',
    factory: () => this.read(),
    frequency: { interval: INTERVAL, backoff: true, max: INTERVAL_WITHOUT_GPU },
    standby: () => document.visibilityState === 'hidden'
  });

  constructor(private readonly services: ServiceManager.IManager) {}

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  async ownKernels(ids: string[]): Promise<Holder[]> {
    await this.read().catch(() => undefined);
    const holders = this.latest.flatMap(gpu => gpu.holders);
    return ids.flatMap(id => holders.find(holder => holder.kernel_id === id) ?? []);
  }

  /** Whether the user confirmed it. */
  async shutDown(holder: Holder): Promise<boolean> {
    const { button } = await showDialog({
      title: `Shut down ${holder.label}?`,
      body: `Its variables are lost${holder.idle_seconds === null ? ', and the cell that it is running stops' : ''}.`,
      buttons: [Dialog.cancelButton(), Dialog.warnButton({ label: 'Shut down' })]
    });
    if (button.accept && holder.kernel_id) {
      await this.services.kernels.shutdown(holder.kernel_id);
      await Promise.all([this.services.sessions.refreshRunning(), this.poll.refresh()]);
    }
    return button.accept;
  }

  private async read(): Promise<void> {
    const settings = this.services.serverSettings;
    // Or an open tab would keep the hub from ever culling an idle server.
    const url = `${URLExt.join(settings.baseUrl, 'gpucheck/gpus')}?no_track_activity=1`;
    const response = await ServerConnection.makeRequest(url, {}, settings);
    this.latest = response.ok ? ((await response.json()) as { gpus: Gpu[] }).gpus : [];
    this.listeners.forEach(listener => listener());
    if (!this.latest.length) {
      throw new Error('no GPU'); // the poll backs off
    }
  }
}
