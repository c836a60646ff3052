// The parts of ECharts that both the figures and the pages need. The whole library is twice the size.
import { CustomChart, LineChart } from 'echarts/charts';
import { GraphicComponent, GridComponent, LegendPlainComponent } from 'echarts/components';
import { use } from 'echarts/core';
import { SVGRenderer } from 'echarts/renderers';

use([CustomChart, LineChart, GraphicComponent, GridComponent, LegendPlainComponent, SVGRenderer]);

export { init, setPlatformAPI } from 'echarts/core';
